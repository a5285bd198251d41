"""One comparison through the planner."""

from wheelgap.measure import planner
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask

# For a test that needs a verdict: the planner stops once it has one, however slow the machine is.
AMPLE = 600


def compare(a, b, job, budget=AMPLE, **rules):
    (result,) = planner.compare([Ask(a, b, job, budget)], Rules(**rules))
    return result
