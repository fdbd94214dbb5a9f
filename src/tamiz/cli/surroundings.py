"""What surrounds the work of every command: warnings, the compiling notice and a cluster."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from tamiz.cli.options import Running
from tamiz.cli.screen import Screen, say
from tamiz.cli.workers import shield_workers
from tamiz.support.compiling import on_compile
from tamiz.support.errors import TamizWarning

_COMPILING = "Compiling this method's kernels. That can take half a minute, on its first run only."


@contextmanager
def command_screen(running: Running) -> Iterator[Screen]:
    screen, say_once = Screen(running.json), cache(say)
    shield_workers()
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="always", category=TamizWarning))
        warnings.showwarning = lambda message, *_, **__: say_once(f"Warning: {message}")
        if not running.quiet:
            stack.enter_context(on_compile(lambda: say_once(_COMPILING)))
        if running.scheduler is not None:
            from tamiz.support.cluster import on_cluster

            stack.enter_context(on_cluster(running.scheduler))
        try:
            yield screen
        except KeyboardInterrupt:
            screen.finish()
            say("Interrupted.")
            raise
    screen.finish()
