"""The limits on a search's effort. They end it by an exception."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tamiz.utils.errors import check_count, check_number
from tamiz.utils.jit import compile_seconds

# A criterion that is nearly ready may finish, or there would be nothing to return.
_GRACE_SECONDS = 0.6


class Stop(BaseException):
    """The budget is spent. Like KeyboardInterrupt, it passes through ``except Exception``."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Budget:
    """The time and the evaluations that a fit has left. The clock runs from its creation."""

    def __init__(self, time_limit: float | None = None, max_evaluations: int | None = None) -> None:
        if time_limit is not None:
            check_number("time_limit", time_limit)
        if max_evaluations is not None:
            check_count("max_evaluations", max_evaluations)
        self.started = time.monotonic()
        self.evaluations_left = math.inf if max_evaluations is None else int(max_evaluations)
        self._deadline = self.started + (math.inf if time_limit is None else float(time_limit))
        self._compiled_before = compile_seconds()
        self.has_result = False

    @property
    def is_limited(self) -> bool:
        return min(self._deadline, self.evaluations_left) < math.inf

    def poll(self) -> None:
        """Raise `Stop` if the time is up. Until there is a result, compiling is not counted."""
        late = time.monotonic() - self._deadline
        if late < 0:
            return
        if self.has_result or late > _GRACE_SECONDS + compile_seconds() - self._compiled_before:
            raise Stop("time_limit")

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock for a block."""
        deadline, self._deadline, began = self._deadline, math.inf, time.monotonic()
        try:
            yield
        finally:
            self._deadline = deadline + time.monotonic() - began

    def lift(self) -> None:
        """Let the work that follows the search run to its end."""
        self._deadline = self.evaluations_left = math.inf
