"""AnnData, as a file and as an object."""

import gzip
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import tamiz
from tamiz import FeatureSelector
from tamiz.io.h5ad import MARK
from tamiz.utils.errors import InputError
from tests.cli.conftest import tamiz as command  # noqa: F401

MARKERS = ["gene0", "gene1"]


@pytest.fixture(params=[sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def cells(request):
    """`gene0` and `gene1` mark the type. `gene2` follows the batch, which leans to one type."""
    anndata = pytest.importorskip("anndata")
    random, n_cells = np.random.default_rng(0), 400
    is_b = random.random(n_cells) < 0.5
    is_late = random.random(n_cells) < np.where(is_b, 0.8, 0.2)
    rates = np.full((n_cells, 12), 0.3)
    rates[:, :3] += np.column_stack([2 * is_b, 2 * ~is_b, 4 * is_late])
    obs = {
        "type": pd.Categorical(np.where(is_b, "B", "T")),
        "donor": pd.Categorical(random.integers(40, size=n_cells).astype(str)),
        "batch": pd.Categorical(np.where(is_late, "late", "early")),
        "is_b": is_b.astype(float),
    }
    return anndata.AnnData(
        request.param(random.poisson(rates).astype(np.float32)),
        pd.DataFrame(obs, [f"cell{at}" for at in range(n_cells)]),
        pd.DataFrame(index=[f"gene{at}" for at in range(12)]),
    )


@pytest.fixture
def path(cells, tmp_path):
    cells.write_h5ad(tmp_path / "cells.h5ad")
    return tmp_path / "cells.h5ad"


def strict(**settings):
    return FeatureSelector("anova-f", tamiz.searches.Rank(alpha=1e-4), **settings)


def test_the_object_gives_the_result_of_its_matrix_and_is_handed_back(cells):
    plain = strict().fit(cells.to_df(), cells.obs["type"], cells.obs["donor"])
    for y in ("type", cells.obs["type"]):
        selector = strict().fit(cells, y, groups="donor")
        np.testing.assert_allclose(selector.feature_scores_, plain.feature_scores_)
    assert selector.table_of(cells, "type").is_sparse == sparse.issparse(cells.X)
    panel = selector.transform(cells[:, ::-1])
    assert panel.to_df().equals(cells.to_df()[[*MARKERS, "gene2"]])
    assert panel.obs.equals(cells.obs)


def test_donors_are_found_in_obs(command, cells, path):  # noqa: F811
    found, given = (strict().table_of(cells, "type", name).rows for name in (None, "donor"))
    assert found.n_units == 40
    assert np.array_equal(found.units, given.units)
    assert strict(independent_rows=True).table_of(cells, "type").rows.are_independent
    assert strict(adjust_for="donor").table_of(cells, "type").rows.are_independent
    with pytest.warns(UserWarning, match="groups.* also in the first table"):
        tamiz.assess(strict(), cells[:300], "type", test=(cells[300:], "type"))
    run = command("assess", path, "--target", "type", "--criterion", "anova-f", "--test", path)
    assert "each of the 40 stays in one fold" in " ".join((run.out + run.err).split())


def test_covariates_come_from_obs(cells):
    selector = strict(adjust_for="batch").fit(cells, "type")
    assert list(selector.transform(cells).var_names) == MARKERS
    assert tamiz.explain(selector, cells, "type").loc["batch", "reason"] == "covariate"


def test_a_target_that_is_not_in_obs_or_is_in_another_order_is_refused(cells):
    with pytest.raises(InputError, match=r"'typo'.*Did you mean 'type'"):
        strict().fit(cells, "typo")
    with pytest.raises(InputError, match=r"differs from X\.obs_names"):
        strict().fit(cells, cells.obs["type"][::-1])


def test_a_file_has_the_genes_as_its_only_features(cells, path):
    path.with_suffix(".gz").write_bytes(gzip.compress(path.read_bytes()))
    for file in (path, path.with_suffix(".gz")):
        X, y = tamiz.read_table(file, "type")
        assert (list(X.columns), y.tolist()) == (list(cells.var_names), cells.obs["type"].tolist())
        assert sparse.issparse(X) == sparse.issparse(cells.X)
        np.testing.assert_array_equal(X.toarray() if sparse.issparse(X) else X, cells.to_df())
    with pytest.raises(InputError, match=r"`target`\. It has 'type', 'donor', 'batch', 'is_b'"):
        tamiz.read_table(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="Cannot read the file as AnnData"):
        tamiz.read_table(path, "type")


def test_a_command_takes_its_roles_from_obs(command, cells, path):  # noqa: F811
    cells.obs.loc["cell0", "type"] = None
    cells.write_h5ad(path)
    roles = ["-t", "type", "--groups", "donor", "--adjust-for", "batch", "--carry", "obs_names"]
    method = ["--criterion", "anova-f", "--alpha", 1e-4]
    done = command("rank", path, *roles, *method, "-o", "panel.csv", "--save", "panel.json")
    assert done.status == 0, done.err
    assert command("apply", "panel.json", path, *roles[-2:], "-o", "again.csv").status == 0
    for written in (pd.read_csv(name, index_col=0) for name in ("panel.csv", "again.csv")):
        assert (list(written), list(written.index)) == ([*MARKERS, "type"], list(cells.obs_names))
        np.testing.assert_array_equal(written[MARKERS], cells.to_df()[MARKERS])


def test_the_missing_package_is_named(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(InputError, match="pip install anndata"):
        read(MARK)
