"""The method that joins a criterion and a search."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tamiz.criteria.base import Criterion, Method
from tamiz.data.table import Table
from tamiz.engine.context import FitContext
from tamiz.engine.outcome import Outcome
from tamiz.engine.space import SearchSpace
from tamiz.engine.tags import Tags
from tamiz.searches.base import BaseSearch
from tamiz.utils.errors import InputError


class Maximise(Method):
    """Search for the subset that a criterion scores highest.

    With no `search`, the criterion names one that suits the table, and `named_search` makes it.
    """

    def __init__(
        self,
        criterion: Criterion,
        search: BaseSearch | None,
        named_search: Callable[[str], BaseSearch],
    ) -> None:
        self.criterion = criterion
        self.search = search
        self.named_search = named_search

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.criterion.name

    @property
    def tags(self) -> Tags:
        return self.criterion.tags

    def check(self, table: Table) -> None:
        super().check(table)
        if self.search is not None:
            self.search.check_criterion(self.name, self.tags)

    def run(self, table: Table, space: SearchSpace, context: FitContext) -> Outcome:
        if (search := self.search) is None:
            if (chosen := self.criterion.choose(table, space, context)) is not None:
                return chosen
            name, most_evaluations = self.criterion.search_for(table, space)
            search = self.named_search(name).giving_up_after(most_evaluations)
        search.check(space, context.budget.is_limited)
        objective = self.criterion.bind(table, context)
        self._check_sizing(search, space, context.size_rule)
        found = replace(search.select(objective, self.tags, space, context), search=search.name)
        found = self.criterion.annotated(found, table, objective, context)
        is_empty = not found.subset and found.stop_reason == "completed"
        return replace(
            found,
            notes=(*objective.notes, *found.notes),
            warnings=(*found.warnings, *(self.criterion.hint_if_empty(table) if is_empty else ())),
            fit_model=partial(objective.fit_model, found.subset),
        )

    def _check_sizing(self, search: BaseSearch, space: SearchSpace, rule: str) -> None:
        """Refuse to let a criterion choose a size that it cannot choose."""
        if self.tags.sizing == "fixed" and not (space.sized and space.min_size == space.max_size):
            raise InputError(
                f"The criterion {self.name!r} compares subsets of one size only. Give that size "
                "as a whole number in `n_features`."
            )
        is_bounded = space.sized or space.max_cost < math.inf or getattr(search, "min_gain", None)
        if self.tags.sizing == "grows" and not is_bounded:
            raise InputError(
                f"The criterion {self.name!r} always prefers more columns. Give a size in "
                "`n_features`, a `min_gain` for a sequential search, or `max_cost`."
            )
        if rule == "one-se" and not search.has_folds(self.tags):
            raise InputError(
                f"`size_rule='one-se'` needs scores in folds, and {self.name!r} with the search "
                f"{search.name!r} has none. Use a wrapper or 'eliminate', or `size_rule='best'`."
            )
