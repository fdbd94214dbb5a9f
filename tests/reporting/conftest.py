from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import tamiz
from tests.reporting.pages import awkward_table


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    """A wrapper's selection on awkward names, with its assessment and its report."""
    X, y = awkward_table()
    selector = tamiz.FeatureSelector(LinearDiscriminantAnalysis(), "sffs", 4, random_state=0)
    assessment = tamiz.assess(selector, X, y)
    path = tamiz.report(
        assessment.selector, X, y, tmp_path_factory.mktemp("awkward") / "report.html",
        assessment=assessment, title="</title> R&D", command="tamiz select '<a>.csv'",
    )  # fmt: skip
    return SimpleNamespace(X=X, y=y, selector=assessment.selector, assessment=assessment, path=path)


@pytest.fixture(scope="session")
def comparison():
    X, y = tamiz.datasets.make_xor(200, n_noise=4)
    methods = {
        "_<b>$blind$": tamiz.FeatureSelector("anova-f", n_features=3),
        "relief": tamiz.FeatureSelector("relieff", n_features=2),
        "unfit": tamiz.FeatureSelector("cfs", "branch-and-bound", 2),
    }
    with pytest.warns(UserWarning, match="unfit failed"):
        return tamiz.compare(X, y, methods=methods, model="knn", cv=3, random_state=0), X, y


@pytest.fixture
def ax():
    return Figure().subplots()
