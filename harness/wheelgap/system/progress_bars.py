"""Draws progress bars on the terminal with rich, which is slow enough to be imported late."""

from collections.abc import Sequence

from rich.console import Console
from rich.live_render import LiveRender
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from wheelgap.system.text import printable

_BAR_COLUMNS = 24


class Bars:
    """One row a step at the foot of stderr. The cursor is never hidden, as a run may be killed."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, force_terminal=True)
        self._shown = LiveRender("")

    def draw(self, rows: Sequence[tuple[str, float | None, str]]) -> None:
        """Replace the rows. Each is a title, the fraction done if it is known, and a state."""
        width = self._console.width - 1
        bar = min(_BAR_COLUMNS, width // 5)
        cells = [
            (_line(title), done, _line(_with_share(done, state))) for title, done, state in rows
        ]
        state_width = min(max(state.cell_len for *_, state in cells), width // 2)
        table = Table.grid(padding=(0, 1))
        table.add_column(no_wrap=True, max_width=max(1, width - bar - state_width - 2))
        table.add_column(width=bar)
        table.add_column(no_wrap=True, max_width=state_width)
        for title, done, state in cells:
            table.add_row(title, ProgressBar(None if done is None else 1, done or 0), state)
        self._shown.set_renderable(table)
        self._console.print(self._shown.position_cursor(), self._shown, end="")

    def erase(self) -> None:
        self._console.control(self._shown.position_cursor())


def _with_share(done: float | None, state: str) -> str:
    return state if done is None else f"{min(max(done, 0), 1):4.0%} {state}"


def _line(text: str) -> Text:
    """Text on one line, which rich does not read as markup."""
    return Text(printable(text).replace("\n", " ").replace("\t", " "), overflow="ellipsis")
