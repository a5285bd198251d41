"""Whole comparisons on a simulated machine, whose speed wanders from second to second."""

import itertools
import math
import random

from wheelgap.measure import statistics, stretches
from wheelgap.measure.model import Pair, Turn
from wheelgap.measure.sampling import SHORT_SECONDS, Rules, Sampling

CALL = 0.05
START = 0.5


class Machine:
    """`drift` is the deviation of its log speed. With `busy`, a rival takes half in spells."""

    def __init__(self, draws, drift=0.0, busy=False, pauses=0.0):
        self.draws, self.drift, self.busy, self.pauses = draws, drift, busy, pauses
        self.now, self.level, self.rival = 0.0, draws.gauss(0, drift), False

    def run(self, seconds):
        kept = math.exp(-seconds / 2)
        self.level = kept * self.level + self.draws.gauss(0, self.drift * math.sqrt(1 - kept**2))
        if self.busy and self.draws.random() < seconds / (0.5 if self.rival else 0.15):
            self.rival = not self.rival
        taken = seconds * math.exp(self.level + self.draws.gauss(0, 0.01)) * (1 + self.rival)
        taken += 0.2 * (self.draws.random() < self.pauses * seconds)
        self.now += taken
        return taken


def steady(slowdown=1.0):
    """A side gives a call's cost from the calls made so far, and those since it was stopped."""
    return lambda calls, unbroken: CALL * slowdown


def compared(seed, b, *, budget=30.0, **noise):
    draws = random.Random(seed)
    random.seed(seed)
    machine = Machine(draws, **noise)
    sampling = Sampling(Rules(), budget)

    def take(length):
        began, calls = machine.now, [0, 0]
        luck = [draws.lognormvariate(0, 0.007) for _ in "ab"]
        machine.now += START

        def work(side, unbroken):
            calls[side] += 1
            return Turn(machine.run(luck[side] * (steady(), b)[side](calls[side], unbroken)), 1)

        def stretch(side):
            count, parts, until = itertools.count(), [], machine.now + length.lead_in
            while machine.now < until:
                work(side, next(count))
            while sum(part.seconds for part in parts) < length.seconds:
                parts.append(work(side, next(count)))
            return parts

        def cycle_until(seconds):
            while len(turns[0]) < 3 or machine.now - began - START < 2 * seconds:
                for side in draws.sample([0, 1], 2):
                    turns[side].append(work(side, 0))

        turns = [], []
        cycle_until(min(SHORT_SECONDS, sampling.turn_seconds(1)))
        a_seconds, b_seconds = statistics.seconds_per_item(turns)
        cycle_until(sampling.turn_seconds(a_seconds / b_seconds))
        long = length and {side: stretch(side) for side in draws.sample([0, 1], 2)}
        pair = Pair(*statistics.seconds_per_item(turns), *map(tuple, turns))
        sampling.add(pair, long and stretches.pair(long[0], long[1]))

    def affords(length):
        long = length.lead_in + length.seconds if length else 0
        return machine.now + START + 2 * (max(sampling.turn_seconds(1), 3 * CALL) + long) <= budget

    while wanted := sampling.wanted(affords):
        take(wanted.stretch)
    sampling.spent = machine.now
    return sampling
