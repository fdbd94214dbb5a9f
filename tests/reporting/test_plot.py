"""The plots draw the numbers that they were given."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_wine

import tamiz
from tamiz import plot
from tamiz.data.validation import make_table
from tamiz.reporting.redundancy import correlations
from tamiz.utils.errors import InputError
from tests.reporting.pages import AWKWARD, CLASSES


def labels(texts):
    return [text.get_text() for text in texts]


@pytest.fixture(scope="module")
def calls(awkward, comparison):
    X, y = awkward.X, awkward.y
    extractor = tamiz.FeatureExtractor("fisher", 1).fit(X, y)
    return {
        "comparison": [comparison[0]],
        "components": [extractor, X, y],
        "drift": [tamiz.drift(X[::2], X[1::2])],
        "loadings": [extractor],
        "pair": [X, y, *AWKWARD[:2]],
        "redundancy": [awkward.selector, X, y],
        "score_by_size": [awkward.selector],
        "scores": [awkward.assessment],
        "search_path": [awkward.selector],
        "stability": [awkward.assessment],
        "stability_paths": [tamiz.FeatureSelector("stability", random_state=0).fit(X, y)],
    }


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", plot.__all__)
def test_each_plot_draws_on_the_axes_given_and_never_reads_a_formula(calls, name, ax):
    assert getattr(plot, name)(*calls[name], ax=ax) is ax
    assert ax.has_data()
    ax.figure.savefig(io.BytesIO(), format="svg")


def test_only_a_plot_without_axes_loads_pyplot(tmp_path):
    script = """
import sys, matplotlib, tamiz
matplotlib.use("agg")
X, y = tamiz.datasets.make_xor(50)
tamiz.report(tamiz.FeatureExtractor(), X, y, assessment=False)
assert "matplotlib.pyplot" not in sys.modules
assert tamiz.plot.pair(X, y, *X).figure is matplotlib.pyplot.gcf()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_score_by_size_of_a_selector(awkward, ax):
    result = awkward.selector.result_
    curve, ring = plot.score_by_size(awkward.selector, ax=ax).lines
    assert dict(curve.get_xydata()) == {k: own.score for k, own in result.best_by_size.items()}
    assert ring.get_xydata().tolist() == [[4, result.best.score]]


def test_score_by_size_of_an_assessment(awkward, ax):
    found = awkward.assessment
    curve, everything, _ = plot.score_by_size(found, ax=ax).lines
    assert dict(curve.get_xydata()) == found.by_size["score"].to_dict()
    assert everything.get_ydata()[0] == found.all_features_score


def test_search_path(awkward, ax):
    line = plot.search_path(awkward.selector, ax=ax).lines[0]
    assert line.get_ydata().tolist() == awkward.selector.result_.trace["score"].tolist()


def test_scores(awkward, ax):
    found = awkward.assessment
    interval, *points = plot.scores(found, ax=ax).lines
    assert tuple(interval.get_xdata()) == found.interval
    drawn = zip(labels(ax.get_yticklabels()), (own.get_xdata()[0] for own in points), strict=True)
    assert dict(drawn) == {
        "Honest": found.score,
        "All columns": found.all_features_score,
        "A guess": found.chance_score,
        "Optimistic": found.optimistic_score,
    }


def test_stability(awkward, ax):
    names = labels(plot.stability(awkward.assessment, ax=ax).get_yticklabels())
    drawn = {names[round(bar.get_center()[1])]: bar.get_width() for bar in ax.patches}
    shares = awkward.assessment.frequencies
    assert drawn == shares[shares > 0].to_dict()


def test_redundancy_of_numbers_is_their_absolute_correlation(awkward, ax):
    plot.redundancy(awkward.selector, awkward.X.iloc[:, ::-1] * -1 + 1e6, awkward.y, ax=ax)
    wanted = awkward.X[labels(ax.get_yticklabels())].corr().abs().to_numpy()
    np.testing.assert_allclose(ax.images[0].get_array().filled(0), np.tril(wanted, -1), atol=1e-8)


def test_redundancy_of_categories_and_with_weights():
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(0, 3, 90), rng.integers(1, 4, 90)
    X = pd.DataFrame({"kind": np.array(list("abc"))[codes], "same": np.array(list("zxy"))[codes]})
    X["number"], X["constant"] = (codes == 1) + rng.normal(size=90), 0.1
    matrix = correlations(make_table(X, codes, sample_weight=weights), np.arange(4))
    repeated = X.loc[X.index.repeat(weights)]
    ratio = repeated.groupby("kind")["number"].transform("mean").std() / repeated["number"].std()
    np.testing.assert_allclose(matrix[0], [1, 1, ratio, 0], atol=1e-12)


def test_pair_marks_each_class(awkward, ax):
    plot.pair(awkward.X, awkward.y, *AWKWARD[:2], ax=ax)
    assert [ax.get_xlabel(), ax.get_ylabel()] == AWKWARD[:2]
    assert labels(ax.get_legend().get_texts()) == sorted(CLASSES)
    for name, points in zip(sorted(CLASSES), ax.collections, strict=True):
        rows = awkward.X.loc[awkward.y == name, AWKWARD[:2]]
        assert points.get_offsets().tolist() == rows.to_numpy().tolist()


def test_pair_samples_many_rows_but_keeps_a_rare_class(ax):
    X = np.random.default_rng(0).normal(size=(50_000, 2))
    common, rare = plot.pair(X, np.arange(50_000) < 5, 0, 1, ax=ax).collections
    assert len(common.get_offsets()) <= 1500
    assert (rare.get_offsets() == X[:5]).all()


def test_pair_pools_the_rarest_of_many_levels_and_classes(ax):
    X = pd.DataFrame({"level": [f"l{i % 30:02}" for i in range(300)], "number": np.arange(300.0)})
    plot.pair(X, np.arange(300) % 15, "level", "number", ax=ax)
    assert labels(ax.get_xticklabels()) == [*(f"l{i:02}" for i in range(12)), "(others)"]
    assert labels(ax.get_legend().get_texts())[-1] == "Other classes"
    points = np.concatenate([own.get_offsets() for own in ax.collections])
    assert len(points) == 300
    assert (points[:, 0].round() == np.minimum(points[:, 1] % 30, 12)).all()


def test_components_and_loadings(ax):
    X, y = load_wine(return_X_y=True, as_frame=True)
    extractor = tamiz.FeatureExtractor("pca", 3).set_output(transform="pandas").fit(X)
    points = plot.components(extractor, X, y, ax=ax).collections[1].get_offsets()
    np.testing.assert_allclose(points, extractor.transform(X)[y == 1].iloc[:, :2])
    bars = plot.loadings(extractor, 2, top=3, ax=Figure().subplots())
    weights = extractor.loadings_["pca3"]
    heaviest = weights[weights.abs().nlargest(3).index]
    assert labels(bars.get_yticklabels()) == heaviest.index.tolist()
    assert [bar.get_width() for bar in bars.patches] == heaviest.tolist()


def test_loadings_of_columns_named_by_wavelength(ax):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=np.arange(400.0, 404))
    assert len(plot.loadings(tamiz.FeatureExtractor().fit(X), top=3, ax=ax).patches) == 3


def test_comparison_leaves_out_a_failure_and_rings_the_choice(comparison, ax):
    table = comparison[0].table.drop("unfit")
    *points, ring = [
        own for own in plot.comparison(comparison[0], ax=ax).lines if own.get_marker() != "None"
    ]
    assert [own.get_xydata()[0].tolist() for own in points] == table[
        ["size", "score"]
    ].values.tolist()
    assert ring.get_xydata().tolist() == [[2, table.loc["relief", "score"]]]
    assert labels(ax.get_legend().get_texts()) == [*table.index, "Recommended"]


def test_bad_arguments_are_named(awkward, calls, ax):
    X, y, fisher = awkward.X, awkward.y, calls["loadings"][0]
    kernel = tamiz.FeatureExtractor("kernel-pca").fit(X)
    for message, draw, arguments in [
        ("not fitted", plot.search_path, [tamiz.FeatureSelector()]),
        ("must be a fitted FeatureSelector", plot.score_by_size, [fisher]),
        ("what tamiz.assess returns", plot.stability, [awkward.selector]),
        ("what tamiz.compare returns", plot.comparison, [awkward.assessment]),
        ("Unknown column in second", plot.pair, [X, y, "n1", "n99"]),
        ("X has no column", plot.redundancy, [awkward.selector, X[["n1"]], y]),
        ("no loadings", plot.loadings, [kernel]),
        ("from 0 to 0", plot.loadings, [fisher, 1]),
        ("Pass y", plot.components, [kernel, X, None]),
    ]:
        with pytest.raises(InputError, match=message):
            draw(*arguments, ax=ax)
    with pytest.raises(InputError, match="one matplotlib Axes"):
        plot.scores(awkward.assessment, ax=ax.figure)
