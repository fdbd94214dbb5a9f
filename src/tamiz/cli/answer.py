"""What `tamiz select` prints: the scores, the kept columns, other sizes, and the reasons."""

from collections import Counter
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from tamiz.assessment.explain import summarise
from tamiz.assessment.reasons import TENTATIVE
from tamiz.cli.screen import Screen, number
from tamiz.engine.result import Result
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.arrays import spread_over
from tamiz.utils.display import score_name, score_title
from tamiz.utils.errors import listing

_MOST_ROWS, _MOST_SIZES, _MOST_KEPT = 60, 30, 25
_MOST_OTHER_SIZES, _MOST_NAMED, _MOST_RUNNERS_UP, _MOST_EXAMPLES = 4, 3, 10, 8
# The subsets of every size would take space by the square of the columns.
_LARGEST_NAMED_SIZE = 200


def score_facts(result: Result) -> list[tuple[str, str]]:
    """The score lines of a method that reports a model's held-out score."""
    scores = result.say_scores(result.best.score, float(result.all_features_score or 0))
    beside = result.scores_beside.items()
    named = [
        (score_title(str(result.scoring)), f"{scores}, {result.chance_score:.3f} with none"),
        *((score_title(name), result.say_scores(*pair)) for name, pair in beside),
    ]
    how = f"{result.model}, cross-validated."
    if result.best.features:
        how += " The same folds chose the size, so for a score to quote run tamiz assess."
    return [*named, ("Model", how)]


def shown_names(result: Result, whole: bool) -> list[Any]:
    """The kept columns to print, the most important first."""
    return list(result.importances or result.best.names)[: None if whole else _MOST_KEPT]


def show_kept(
    screen: Screen,
    result: Result,
    reasons: pd.DataFrame | None,
    whole: bool,
    substitutes: pd.DataFrame | None = None,
) -> None:
    """Each kept column once, with its importance, substitute and reason where those are known."""
    names = shown_names(result, True)
    if not names or (reasons is None and result.verdicts):
        return
    shown, footer = shown_names(result, whole), []
    cells: dict[str, Any] = {"Column": shown}
    if result.importances:
        cells[">Importance"] = [f"{result.importances[name]:.1%}" for name in shown]
    if substitutes is not None and len(substitutes):
        scoring = substitutes.attrs["scoring"]
        pairs = substitutes[["kept", "substitute", "loss"]].itertuples(index=False)
        best = {kept: f"{substitute} ({-loss:+z.3f})" for kept, substitute, loss in pairs}
        cells["Substitute"] = [best.get(name, "") for name in shown]
        footer.append(f"Beside a substitute is what the swap does to the {score_name(scoring)}.")
    if reasons is not None:
        cells |= {"Reason": reasons.loc[shown, "reason"], "Why": reasons.loc[shown, "why"]}
    if shown != names:
        footer.append(f"--all-columns prints the other {len(names) - len(shown):,}.")
    screen.table("Kept", list(cells), zip(*cells.values(), strict=True), " ".join(footer))


def show_dropped(screen: Screen, reasons: pd.DataFrame, whole: bool) -> None:
    """One line for each reason; for the `whole` list, one for each column."""
    dropped = reasons[~reasons["kept"]]
    if not len(dropped):
        return
    if whole or ("stand_ins" in reasons and len(dropped) <= _MOST_ROWS):
        rows = dropped[["reason", "why"]].itertuples()
        ordered = sorted(rows, key=lambda row: (row.reason == "irrelevant", row.reason))
        screen.table("Dropped", ("Column", "Reason", "Why"), ordered)
        return
    lines = summarise(dropped, _MOST_EXAMPLES)
    screen.table(
        "Dropped",
        ("Reason", ">Columns", "Why"),
        [(reason, f"{count:,}", text) for reason, count, text in lines],
        "--all-columns prints each column's own reason.",
    )


def show_fewer(screen: Screen, selector: FeatureSelector) -> None:
    """What some smaller sizes lose against all columns, and what they cost."""
    result = selector.result_
    scores, whole = result.best_by_size.scores, float(result.all_features_score or 0)
    sizes = [size for size in sorted(scores, reverse=True) if size < len(result.best.features)]
    choices = [result.best_by_size[sizes[at]] for at in spread_over(len(sizes), _MOST_OTHER_SIZES)]
    cells = {
        ">Columns": [str(len(choice.names)) for choice in choices],
        f">{score_name(str(result.scoring))}": [f"{choice.score:.3f}" for choice in choices],
        ">Against all": [f"{choice.score - whole:+.3f}" for choice in choices],
    }
    if selector.costs is not None:
        cells[">Cost"] = [f"{_cost(selector, choice.names):g}" for choice in choices]
    cells[""] = [listing(choice.names) * (len(choice.names) <= _MOST_NAMED) for choice in choices]
    if choices:
        rows = zip(*cells.values(), strict=True)
        screen.table("With fewer columns", list(cells), rows, "Choose with -k or --tolerance.")


def _cost(selector: FeatureSelector, names: tuple[Any, ...]) -> float:
    return float(sum(selector.costs.get(name, 0) for name in names))


def show_verdicts(screen: Screen, selector: FeatureSelector, names: pd.Index) -> None:
    """An error-controlled method's verdict on each column and its evidence, the strongest first."""
    result, scores = selector.result_, selector.feature_scores_
    verdicts, kept = result.verdicts, set(result.best.features)
    screen.data["verdicts"] = {names[at]: verdict for at, verdict in verdicts.items()}
    if (p_values := selector.ready_p_values()) is None:
        head, evidence, style = ">Frequency", scores, ".0%"
        meaning = "Frequency is the share of the halves of the rows on which a column was chosen."
    else:
        head, evidence, style = ">p-value", p_values, ".2g"
        meaning = "The verdicts allow for the number of columns, and the p-values do not."
        screen.data["p_values"] = {names[at]: p_values[at] for at in verdicts}
    strongest = np.argsort(-scores if p_values is None else p_values, kind="stable").tolist()
    order = sorted(
        filter(verdicts.__contains__, strongest),
        key=lambda at: (at not in kept, verdicts[at] != TENTATIVE),
    )
    counts = Counter(verdicts[at] for at in order)
    n_shown = len(kept) + counts[TENTATIVE] + _MOST_RUNNERS_UP
    shown = order if len(order) <= _MOST_ROWS else order[: min(n_shown, 5 * _MOST_ROWS)]
    screen.table(
        "Verdicts: " + ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items()),
        ("Column", "Verdict", head),
        [(names[at], verdicts[at], number(evidence[at], style)) for at in shown],
        f"{meaning} {_more(len(order) - len(shown), 'columns')}",
    )


def sizes_as_data(selector: FeatureSelector, with_names: bool) -> dict[int, dict[str, Any]]:
    result = selector.result_
    scores, chosen = result.best_by_size.scores, len(result.best.names)
    by_size: dict[int, dict[str, Any]] = {size: {"score": score} for size, score in scores.items()}
    for size in by_size if with_names else ():
        if size <= _LARGEST_NAMED_SIZE or size == chosen:
            by_size[size]["names"] = names = result.best_by_size[size].names
            if selector.costs is not None:
                by_size[size]["cost"] = _cost(selector, names)
    # An elimination's size comes from held-out scores, which are not the criterion's own.
    held_out = {} if result.optimistic else result.cv_scores
    for size in held_out.keys() & by_size.keys():
        by_size[size]["held_out"] = fmean(held_out[size])
    return by_size


def show_sizes(screen: Screen, selector: FeatureSelector) -> None:
    result = selector.result_
    scores, chosen = result.best_by_size.scores, len(result.best.names)
    by_size = sizes_as_data(selector, with_names=False)
    held_out = result.cv_scores and not result.optimistic
    if not scores:
        return
    shown = sorted(sorted(scores, key=lambda size: abs(size - chosen))[:_MOST_SIZES])
    heads = {"score": ">Score"} | ({"held_out": ">Held out (optimistic)"} if held_out else {})
    rows = [
        (size, *(number(by_size[size][key], ".6g") for key in heads), "chosen" * (size == chosen))
        for size in shown
    ]
    screen.table(
        "Best score by size" + " (optimistic)" * result.optimistic,
        (">Size", *heads.values(), ""),
        rows,
        _more(len(scores) - len(shown), "sizes"),
    )


def _more(count: int, what: str) -> str:
    return f"{count:,} more {what} are in --json." if count > 0 else ""
