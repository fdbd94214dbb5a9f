"""Refuse a search that would not end, unless it has a budget."""

import math

from tamiz.engine.counting import log10_subsets, say_count
from tamiz.engine.space import SearchSpace
from tamiz.support.errors import InputError

MOST_BACKWARD_COLUMNS = 5000
MOST_SUBSETS_PER_STEP = 10**8
OR_A_BUDGET = "shortlist= (--shortlist), or a budget such as time_limit= (--time-limit)."


def check_countable(
    space: SearchSpace, most: int, what: str, instead: str = "'sffs'", limit: str = ""
) -> None:
    """`limit` words the limit, where `most` is not all there is to say."""
    count = log10_subsets(space)
    if count > math.log10(most):
        raise InputError(
            f"{what} would go through {'up to ' if space.costs is not None else ''}"
            f"{say_count(count)} subsets, and its limit is {limit or say_count(math.log10(most))}. "
            f"Use the search {instead}, {OR_A_BUDGET}"
        )


def check_backward(space: SearchSpace, has_budget: bool) -> None:
    if len(space.units) > MOST_BACKWARD_COLUMNS and not has_budget:
        raise InputError(
            f"A backward search from {space.n_columns:,} columns is past the limit of "
            f"{MOST_BACKWARD_COLUMNS:,}. Use a forward search, {OR_A_BUDGET}"
        )


def check_step(n_subsets: int, step: int) -> None:
    if n_subsets > MOST_SUBSETS_PER_STEP:
        raise InputError(
            f"With step={step}, one step would score {say_count(math.log10(n_subsets))} subsets, "
            f"and the limit is {MOST_SUBSETS_PER_STEP:,}. Use a smaller step, {OR_A_BUDGET}"
        )
