"""Show a long search on standard error."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

Status = Callable[[], tuple[float | None, str]]

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LOG_LINES = 10.0


@contextmanager
def showing(status: Status, enabled: bool = True) -> Iterator[None]:
    """A bar in a terminal, or a line now and then in a log. Quick work shows nothing."""
    if not enabled:
        yield
        return
    done = threading.Event()
    thread = threading.Thread(target=_show, args=(status, done), daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def _show(status: Status, done: threading.Event) -> None:
    began = time.monotonic()
    console = Console(stderr=True)

    def line() -> Text:
        return Text(f"{time.monotonic() - began:.0f} s: {status()[1]}")

    def bar() -> Table:
        share = status()[0]
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(None if share is None else 1, share or 0, width=12), line())
        return row

    if done.wait(_QUIET_SECONDS):
        return
    if console.is_terminal or console.is_jupyter:
        with Live(console=console, get_renderable=bar, transient=True, redirect_stdout=False):
            done.wait()
        return
    wait = _QUIET_SECONDS
    while not done.wait(wait):
        console.print(line(), soft_wrap=True)
        wait = _SECONDS_BETWEEN_LOG_LINES
