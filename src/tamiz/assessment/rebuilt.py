"""The reasons of a method that needs no target: which kept columns rebuild which dropped ones."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tamiz.assessment.arguments import criterion_of
from tamiz.engine.outcome import StandIns
from tamiz.engine.space import SearchSpace
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.errors import listing

_MOST_NAMED = 3


def rebuilding_reasons(
    selector: FeatureSelector, space: SearchSpace, set_aside: Mapping[str, tuple[str, str]]
) -> pd.DataFrame:
    """The frame of `explain`. `set_aside` has the reason and sentence for each such role."""
    result, names = selector.result_, selector.schema.names
    wanted = criterion_of(selector).get_params()["r2"]
    stand_ins = dict(result.stand_ins)
    for copy, original in result.copy_of.items():
        if original in stand_ins or original in result.best.features:
            stand_ins[copy] = stand_ins.get(original, StandIns((original,), 1.0))
    rebuilt = [column for column in sorted(stand_ins) if stand_ins[column].reaches(wanted)]
    stands_in_for = defaultdict(list)
    for column in rebuilt:
        for stand_in in stand_ins[column].columns:
            stands_in_for[stand_in].append(names[column])

    rows: list[dict[str, Any]] = []
    for column, is_kept in enumerate(selector.get_support().tolist()):
        columns, r2 = stand_ins.get(column, ((), math.nan))
        factor, partners = result.inflation_factors.get(column, math.nan), names[list(columns)]
        if is_kept:
            reason, why = _kept(column in space.keep, stands_in_for[column], factor)
        elif columns:
            is_rebuilt = stand_ins[column].reaches(wanted)
            reason, how = ("redundant", "rebuilt") if is_rebuilt else ("left-out", "partly rebuilt")
            why = f"It is {how} from {listing(partners, _MOST_NAMED)}, with an R2 of {r2:.3f}."
        else:
            unknown = "left-out", "It missed the shortlist, or the search was stopped early."
            reason, why = set_aside.get(result.set_aside.get(column, ""), unknown)
        partner = partners[0] if columns else None
        rows.append(
            {"kept": is_kept, "reason": reason, "alone": np.nan, "change": np.nan}
            | {"partner": partner, "p_value": np.nan, "why": why}
            | {"stand_ins": tuple(partners), "r2": r2, "vif": factor}
        )
    index = pd.Index(names, name="column", tupleize_cols=False)
    partner_column = pd.Series([row["partner"] for row in rows], index, object)
    return pd.DataFrame(rows, index).assign(partner=partner_column)


def _kept(is_forced: bool, stands_in_for: list[Any], factor: float) -> tuple[str, str]:
    if is_forced:
        reason, why = "forced", "You asked to keep it, or a column of its group."
    elif stands_in_for:
        reason, why = "stand-in", f"It stands in for {listing(stands_in_for, _MOST_NAMED)}."
    else:
        reason, why = "distinct", "It stands in for no other column."
    if math.isnan(factor):
        return reason, f"{why} The rows are too few for a variance inflation factor."
    return reason, f"{why} Its variance inflation factor is {factor:,.1f}."
