"""The section on an extraction's components."""

import math
from functools import partial

from tamiz.extraction.extractor import FeatureExtractor
from tamiz.reporting import bars, scatter, tables
from tamiz.reporting.figures import height_for, picture
from tamiz.reporting.findings import Findings
from tamiz.reporting.sections.section import Section
from tamiz.reporting.wording import number

_MOST_COMPONENTS, _MOST_BARS = 6, 12


def components(found: Findings) -> Section | None:
    extractor, target = found.method, found.table.target
    if not isinstance(extractor, FeatureExtractor):
        return None
    section = Section("components", "The components")
    section.paragraphs.append(
        f"The method {extractor.method} makes each component from all the columns, so all of them "
        "must still be measured."
    )
    if not math.isnan(extractor.score_):
        section.paragraphs.append(
            f"J, the Bhattacharyya distance between the classes in the new space, is "
            f"{number(extractor.score_, 4)} on these rows."
        )
    section.pictures.append(picture(
        f"The {'classes' if target.is_classification else 'target'} in the new space",
        "These rows made the components, so new rows may separate less well.",
        partial(scatter.draw_components, extractor, found.table),
        3.5,
    ))  # fmt: skip
    if (loadings := getattr(extractor, "loadings_", None)) is None:
        section.footnote = "A kernel method has no loadings."
        return section
    section.pictures.append(picture(
        "The first component",
        "Its heaviest loadings: the weights of the standardised columns.",
        partial(bars.loadings, extractor, top=_MOST_BARS),
        height_for(min(len(loadings), _MOST_BARS)),
    ))  # fmt: skip
    shown = loadings.iloc[:, :_MOST_COMPONENTS]
    heaviest = (-shown.abs().max(axis=1).to_numpy()).argsort(kind="stable")
    shown = shown.iloc[heaviest[: tables.MOST_ROWS]]
    weights = [tables.numbers(name, shown[name]) for name in shown]
    section.listing = tables.Listing([tables.names("Column", shown.index), *weights], _MOST_BARS)
    if shown.shape != loadings.shape:
        section.footnote = "The other loadings are in the extractor's loadings_."
    return section
