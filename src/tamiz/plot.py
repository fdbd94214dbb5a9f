"""The plots of the report. Each takes ``ax=``, or makes a pyplot figure, and returns the axes."""

from tamiz.reporting.drift import drift
from tamiz.reporting.plots import (
    comparison,
    loadings,
    score_by_size,
    scores,
    search_path,
    stability,
    stability_paths,
)
from tamiz.reporting.redundancy import redundancy
from tamiz.reporting.scatter import components, pair

__all__ = [
    "comparison",
    "components",
    "drift",
    "loadings",
    "pair",
    "redundancy",
    "score_by_size",
    "scores",
    "search_path",
    "stability",
    "stability_paths",
]
