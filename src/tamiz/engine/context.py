"""What one selection lends to its method."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tamiz.engine.budget import Budget, Stop
from tamiz.engine.checkpoint import Checkpoint
from tamiz.utils.parallel import Context
from tamiz.utils.progress import Status


class FitContext(Context):
    """A `Context` with the selection's budget, checkpoint, size rule and progress line.

    Attributes
    ----------
    make_selector : callable or None
        Makes a `FeatureSelector` of a criterion, for a method that runs others.
    stop_reason : str
        ``"completed"``, unless a block under `until_stopped` was cut short.
    """

    def __init__(
        self,
        n_jobs: int | None = 1,
        seed: int = 0,
        budget: Budget | None = None,
        checkpoint: Checkpoint | None = None,
        size_rule: str = "best",
        make_selector: Callable[[Any], Any] | None = None,
    ) -> None:
        self.budget = budget or Budget()
        super().__init__(n_jobs, seed, self.budget.poll)
        self.checkpoint = checkpoint
        self.size_rule = size_rule
        self.make_selector = make_selector
        self.stop_reason = "completed"
        self._status: Status = lambda: (None, "preparing")

    @contextmanager
    def until_stopped(self) -> Iterator[None]:
        """Run a block until it ends, the budget is spent or Ctrl-C is pressed.

        The budget is lifted afterwards, so that the best answer so far can be put together.
        """
        try:
            yield
        except Stop as stop:
            self.stop_reason = stop.reason
        except KeyboardInterrupt:
            self.stop_reason = "interrupted"
        self.budget.lift()

    def show(self, status: Status) -> None:
        """Take the progress line from `status` from now on."""
        self._status = status

    def status(self) -> tuple[float | None, str]:
        """The share of the work done, where that is known, and a line about it."""
        return self._status()
