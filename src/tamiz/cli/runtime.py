"""What surrounds every command's work: warnings, the compiling notice, workers and a cluster."""

import gc
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import joblib

from tamiz.cli.options import Running
from tamiz.cli.screen import Screen, say
from tamiz.utils.errors import ClusterError, InputError, TamizWarning, warn
from tamiz.utils.jit import on_compile
from tamiz.utils.workers import CommandWorkers

_SECONDS_TO_ANSWER = 5
_UNUSED = (
    "The cluster got no work. Filters, wrappers on the fast path and anything with --jobs 1 run on "
    "this machine."
)
_COMPILING = "Compiling this method's kernels. That takes some seconds, on its first run only."


@contextmanager
def command_screen(running: Running) -> Iterator[Screen]:
    """Set up a command's warnings and workers, and yield the screen for its result."""
    screen, say_once = Screen(running.json), cache(say)
    with ExitStack() as stack:
        # The imported modules are no garbage, and searching them takes a seventh of a short run.
        gc.freeze()
        stack.callback(gc.unfreeze)
        gc.enable()
        stack.enter_context(warnings.catch_warnings(action="always", category=TamizWarning))
        warnings.showwarning = lambda message, *_, **__: screen.warn(str(message))
        if not running.quiet:
            stack.enter_context(on_compile(lambda: say_once(_COMPILING)))
        if running.scheduler is None:
            stack.enter_context(joblib.parallel_config(backend=CommandWorkers()))
        else:
            stack.enter_context(on_cluster(running.scheduler))
        try:
            yield screen
        except KeyboardInterrupt:
            screen.finish()
            say("Interrupted.")
            raise
    screen.finish()


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Make the scheduler at `address` joblib's backend, for ``--scheduler``."""
    try:
        from tamiz.utils.dask import connect, got_tasks
    except ImportError as error:
        raise InputError(
            f"--scheduler needs Dask ({error}). Install it with: pip install 'dask[distributed]' "
            "(or, in a clone of tamiz: pip install '.[dask]')."
        ) from error
    logging.disable(logging.ERROR)  # Dask would log a traceback beside the one-line error.
    try:
        with (
            connect(address, _SECONDS_TO_ANSWER) as client,
            joblib.parallel_config(backend="dask", client=client),
        ):
            yield
            if not got_tasks(client):
                warn(_UNUSED)
    except ClusterError as error:
        raise InputError(str(error)) from error
    finally:
        logging.disable(logging.NOTSET)
