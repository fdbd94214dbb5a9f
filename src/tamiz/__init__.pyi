from . import criteria as criteria
from . import datasets as datasets
from . import plot as plot
from . import searches as searches
from .assessment.compare import compare as compare
from .assessment.drift import drift as drift
from .assessment.explain import explain as explain
from .assessment.interactions import interactions as interactions
from .assessment.nested_cv import assess as assess
from .assessment.substitutes import substitutes as substitutes
from .criteria.information_value import weight_of_evidence as weight_of_evidence
from .extraction.extractor import FeatureExtractor as FeatureExtractor
from .io import read_table as read_table
from .persistence.load import load as load
from .reporting.html import report as report
from .selection.discretizer import MDLDiscretizer as MDLDiscretizer
from .selection.selector import FeatureSelector as FeatureSelector
from .selection.selector import score as score

__version__: str
