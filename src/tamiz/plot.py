"""The plots of the report. Each takes ``ax=``, or makes a pyplot figure, and returns the axes."""

from tamiz.reporting.bars import loadings, scores, stability
from tamiz.reporting.comparing import comparison
from tamiz.reporting.curves import score_by_size, search_path
from tamiz.reporting.overlap import redundancy
from tamiz.reporting.scatter import components, pair

__all__ = [
    "comparison",
    "components",
    "loadings",
    "pair",
    "redundancy",
    "score_by_size",
    "scores",
    "search_path",
    "stability",
]
