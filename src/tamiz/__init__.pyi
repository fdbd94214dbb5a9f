from . import criteria as criteria
from . import datasets as datasets
from . import plot as plot
from . import searches as searches
from .assessment.comparison import compare as compare
from .assessment.nested import assess as assess
from .assessment.pairs import interactions as interactions
from .assessment.reasons import explain as explain
from .data.files import read_table as read_table
from .extraction.extractor import FeatureExtractor as FeatureExtractor
from .reporting.html import report as report
from .selection.discretizer import MDLDiscretizer as MDLDiscretizer
from .selection.scoring import score as score
from .selection.selector import FeatureSelector as FeatureSelector
from .storage.loading import load as load

__version__: str
