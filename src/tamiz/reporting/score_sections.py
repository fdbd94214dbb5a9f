"""The report's sections on held-out scores: by size, in the assessment and in a comparison."""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from tamiz.assessment.compare import Comparison
from tamiz.assessment.nested_cv import Assessment
from tamiz.assessment.presets import BASELINE
from tamiz.engine.result import Result
from tamiz.reporting import plots, tables
from tamiz.reporting.figures import Section, height_for, picture
from tamiz.reporting.findings import Findings
from tamiz.reporting.wording import INTERVAL, NO_VALUE, say_change, say_score
from tamiz.utils.arrays import spread_over
from tamiz.utils.display import score_name, score_title
from tamiz.utils.errors import counted, listing

_MOST_BARS = 24
_MOST_SIZES, _MOST_NAMED = 10, 3


def fewer(found: Findings) -> Section | None:
    """For a method whose scores by size are held-out ones, what each smaller size would cost."""
    result = found.result
    if result is None or result.scoring is None or result.all_features_score is None:
        return None
    scores, kept, scoring = plots.scores_by_size(result), len(result.best.names), result.scoring
    if kept not in scores:
        return None
    name, smaller = score_name(scoring), [size for size in scores if size < kept]
    section = Section("fewer", "What fewer columns would cost")
    text = (
        f"With {result.model}, the {counted(kept, 'kept column')} give{'s' * (kept == 1)} {name} "
        f"{say_score(scores[kept], scoring)}. All columns give "
        f"{say_score(result.all_features_score, scoring)}."
    )
    if smaller:
        half = min(smaller, key=lambda size: abs(size - kept / 2))
        text += (
            f" Keeping only {half:,} gives {say_score(scores[half], scoring)}. To keep fewer, give "
            "a size with `n_features`, or the score that you would give up with `tolerance`."
        )
    section.paragraphs.append(text)
    section.pictures.append(picture(
        "Score by size",
        "Where the curve is level, more columns add nothing.",
        partial(plots.score_by_size, found.method),
    ))  # fmt: skip
    if smaller:
        sizes = [kept, *(smaller[at] for at in spread_over(len(smaller), _MOST_SIZES)[::-1])]
        section.listing = _costs_of_sizes(result, sizes, scoring)
    section.footnote = (
        "These scores are cross-validated, and a little optimistic, since the same folds chose the "
        "size. The score to quote is the one at the top."
    )
    return section


def _costs_of_sizes(result: Result, sizes: list[int], scoring: str) -> tables.Listing:
    choices, title = [result.best_by_size[size] for size in sizes], score_name(scoring)
    gone = [NO_VALUE]
    for larger, smaller in pairwise(choices):
        remaining = set(smaller.names)
        gone.append(listing((name for name in larger.names if name not in remaining), _MOST_NAMED))
    changes = [say_change(choice.score - choices[0].score, scoring) for choice in choices[1:]]
    return tables.Listing([
        tables.formatted("Columns", sizes, ","),
        tables.texts(title, [say_score(choice.score, scoring) for choice in choices], "number"),
        tables.texts("Change", [NO_VALUE, *changes], "number"),
        tables.texts("Leaves out next", gone, "prose"),
    ])  # fmt: skip


def assessed(found: Findings) -> Section | None:
    section, assessment = Section("assessment", "How sure it is"), found.assessment
    if assessment is None:
        if "assessment" not in found.omitted:
            return None
        section.omission = f"The assessment could not run. {found.omitted['assessment']}"
        return section
    what, title = found.kind, "The score to quote"
    if (within := assessment.cross_validation) is not None:
        section.paragraphs.append(_against_the_first_table(assessment, within, what))
        section.pictures.append(picture(
            title,
            f"On the test rows, with its {INTERVAL}.",
            partial(plots.scores, assessment),
        ))  # fmt: skip
        assessment, title = within, "Within the first table"
    section.paragraphs.append(
        f"The whole {what} was repeated in each of {counted(len(assessment.folds), 'fold')}, and "
        f"scored on rows that had no part in it. The model was {assessment.model}. Higher scores "
        "are better."
    )
    if assessment.p_value is not None:
        shuffled = counted(len(assessment.permutation_scores), "shuffled target")
        section.paragraphs.append(f"Against {shuffled}, the p-value is {assessment.p_value:.3g}.")
    luck = (
        " It can be the lower by chance, as here."
        if assessment.optimistic_score < assessment.score
        else ""
    )
    section.pictures.append(picture(
        title,
        f"The honest score, with its {INTERVAL}. The optimistic one makes the {what} on all "
        f"rows first: do not quote it.{luck}",
        partial(plots.scores, assessment),
    ))  # fmt: skip
    if len(assessment.by_size) > 1:
        section.pictures.append(picture(
            "Held-out score by size",
            "Where the curve levels off or falls, more columns do not help. It has the sizes that "
            "the search passed in every fold.",
            partial(plots.score_by_size, assessment),
        ))  # fmt: skip
    if found.result is not None and (chosen := int((assessment.frequencies > 0).sum())):
        cut = f" These are the first {_MOST_BARS} of {chosen:,}." if chosen > _MOST_BARS else ""
        section.pictures.append(picture(
            "Stability",
            f"A column that few folds chose could give way to another on new rows.{cut}",
            partial(plots.stability, assessment, top=_MOST_BARS),
            height_for(min(chosen, _MOST_BARS)),
        ))  # fmt: skip
    return section


def _against_the_first_table(tested: Assessment, within: Assessment, what: str) -> str:
    text = (
        f"The {what} and the models were made on the first table, and scored on "
        f"{counted(tested.n_test_rows, 'test row')}. Within the first table, the "
        f"{score_name(within.scoring)} is {say_score(within.score, within.scoring)}."
    )
    if tested.scoring == within.scoring and tested.interval[1] < within.interval[0]:
        text += " The test rows do clearly worse: tamiz drift says whether their columns differ."
    return f"{text} The rest of this section is of the first table."


def compared(found: Findings) -> Section | None:
    if (comparison := found.comparison) is None:
        return None
    section = Section("comparison", "The methods compared", listing=_standings(comparison))
    if found.method is not None:  # or else the first screen has said it
        advice = (
            ""
            if comparison.recommended is None
            else f"The recommendation is {comparison.recommended}. "
        )
        section.paragraphs.append(advice + comparison.reason)
    section.paragraphs.append(
        f"All were scored on the same held-out rows. The model was {comparison.model}. "
        f"{'The covariates alone get' if comparison.covariates else 'A guess gets'} "
        f"{say_score(comparison.chance_score, comparison.scoring)}, and higher scores are better."
    )
    if len(errors := comparison.table["error"].dropna()):
        section.omission = " ".join(
            f"No score for {name}: {error}" for name, error in errors.items()
        )
    height = 2.9 + 0.07 * len(comparison.table)
    section.pictures.append(picture(
        "Score against size",
        f"Up and to the left is better. The upright lines are {INTERVAL}s.",
        partial(plots.comparison, comparison),
        height,
    ))  # fmt: skip
    section.pictures.append(picture(
        "From best to worst",
        "Where two intervals overlap widely, the order could be chance.",
        partial(plots.draw_standings, comparison),
        height,
    ))  # fmt: skip
    section.footnote = (
        "Change is the paired difference from all columns. Size is the mean over the folds; "
        "subsets and seconds are sums."
    )
    return section


def _standings(comparison: Comparison) -> tables.Listing:
    table, scoring = comparison.table, comparison.scoring
    failed = table["error"].notna()
    marks = np.where(failed, "failed", NO_VALUE).astype(object)
    marks[table.index == comparison.recommended] = "recommended"
    scores = table[["score", "low", "high"]].map(say_score, scoring=scoring)
    changes = table.filter(like="difference").map(say_change, scoring=scoring)
    changes.loc[BASELINE] = NO_VALUE
    return tables.Listing([
        tables.names("Method", table.index),
        *([tables.texts("Outcome", marks, "tag")] if (marks != NO_VALUE).any() else []),
        tables.texts(score_title(scoring), scores["score"], "number"),
        tables.texts(INTERVAL, _spans(scores["low"], scores["high"]), "number"),
        tables.texts("Change", changes["difference"], "number"),
        tables.texts(
            "Its interval", _spans(changes["difference_low"], changes["difference_high"]), "number"
        ),
        tables.numbers("Size", table["size"]),
        tables.formatted("Stability", table["stability"], "z.2f"),
        tables.numbers("Subsets", table["n_evaluations"]),
        tables.formatted("Seconds", table["seconds"], ",.1f"),
    ])  # fmt: skip


def _spans(low: pd.Series, high: pd.Series) -> pd.Series:
    return (low + " to " + high).where(low != NO_VALUE)
