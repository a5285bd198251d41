"""The effects of a matrix's axes, for the terminal."""

from collections.abc import Iterator, Sequence

from wheelgap.causes.axes import AxisEffects, Effect, Move
from wheelgap.causes.model import of_estimate


def render(effects: Sequence[AxisEffects]) -> str:
    return "\n\n".join("\n".join(_lines(each)) for each in effects)


def _lines(effects: AxisEffects) -> Iterator[str]:
    threads = f" ({effects.threads} threads)" if effects.threads > 1 else ""
    yield f"{effects.workload}{threads}  what each axis adds to the time per {effects.item}"
    for effect in effects.main:
        mean = f", the mean of {effect.cases} pairs of cells" if effect.cases > 1 else ""
        yield _line(effect, f"{_move(effect.moves[0])}{mean}")
    for effect in effects.interactions:
        kind = "interaction" if effect.seconds.leaves_out_zero else "no clear interaction"
        yield _line(effect, f"{kind} of {' with '.join(map(_move, effect.moves))}")
    for effect in effects.confounded:
        moves = ", ".join(map(_move, effect.moves))
        yield _line(effect, f"{moves}: these change together and cannot be told apart")


def _line(effect: Effect, text: str) -> str:
    return f"  {of_estimate(effect.seconds):<32}  {text}"


def _move(move: Move) -> str:
    libraries = " (with whatever its embedded libraries change)" if move.with_libraries else ""
    return f"{move.axis} {move.before or move.unset} → {move.after or move.unset}{libraries}"
