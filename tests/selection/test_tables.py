"""Awkward but ordinary tables, for every criterion."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import tamiz
from tamiz import FeatureSelector
from tests.selection.methods import NAMES, SUBSET_NAMES, criterion, mixed, numbers

each_criterion = pytest.mark.parametrize("name", NAMES)


def fit(name, X, y, size=2, **settings):
    return FeatureSelector(criterion(name), n_features=size, random_state=0, **settings).fit(X, y)


def assert_alike(found, expected):
    assert found.result_.best.features == expected.result_.best.features
    assert found.score_ == pytest.approx(expected.score_, rel=1e-5)


@each_criterion
def test_every_kind_of_table_of_numbers(name):
    X, y = numbers()
    expected = fit(name, X, y)
    assert expected.result_.best.names == ("weak", "strong")
    values = X.to_numpy()
    for kind in (
        values,
        np.asfortranarray(values, np.float32),
        X.convert_dtypes(),
        X.convert_dtypes(dtype_backend="pyarrow"),
        pl.from_pandas(X),
        pa.Table.from_pandas(X),
        sparse.csr_matrix(values),
        sparse.coo_array(values),
    ):
        assert_alike(found := fit(name, kind, y), expected)
        reduced = found.transform(kind)
        assert (type(reduced), reduced.shape) == (type(kind), (len(y), 2))
        assert getattr(reduced, "dtype", None) == getattr(kind, "dtype", None)


@each_criterion
def test_every_kind_of_mixed_table(name):
    X, y = mixed()
    X.loc[::9, ["strong", "colour"]] = None
    expected = fit(name, X, y)
    assert expected.result_.best.names == ("strong", "colour")
    for kind in (
        X.astype({"colour": "category"}),
        X.astype({"colour": object}),
        X.convert_dtypes(),
        pl.from_pandas(X),
        pa.Table.from_pandas(X),
    ):
        assert_alike(found := fit(name, kind, y), expected)
        if isinstance(kind, pd.DataFrame):
            pd.testing.assert_frame_equal(found.transform(kind), kind[["strong", "colour"]])
    coded = X.assign(colour=X["colour"].map({"blue": 3, "grey": 40, "red": 500}))
    assert_alike(fit(name, coded, y, nominal=["colour"]), expected)


@each_criterion
def test_dates_are_ordered_like_numbers(name):
    X, y = numbers()
    dated = X.assign(strong=pd.Timestamp("2020-01-01") + pd.to_timedelta(X["strong"] * 64, "D"))
    assert_alike(fit(name, dated, y), fit(name, X, y))


@each_criterion
def test_an_offset_or_a_scale_changes_nothing(name):
    X, y = numbers()
    for changed in (X + 1e9, X * 1e-9, X * [1e-9, 1, 1e6, 1e-9, 1]):
        assert_alike(fit(name, changed, y), fit(name, X, y))


@each_criterion
def test_useless_columns_only_pad_a_size(name):
    X, y = numbers()
    useless = {"id": [f"row {i}" for i in range(len(y))], "same": 7.0, "empty": np.nan}
    X = pd.concat([pd.DataFrame(useless), X], axis=1)
    selector = fit(name, X, y, 5)
    assert selector.result_.best.features == (3, 4, 5, 6, 7)
    assert selector.result_.set_aside == {0: "identifier", 1: "constant", 2: "constant"}
    assert any("identifier" in note and "'id'" in note for note in selector.result_.notes)
    assert not getattr(selector, "feature_scores_", np.zeros(3))[:3].any()
    assert fit(name, X, y, 7).result_.best.features[2:] == (3, 4, 5, 6, 7)


@pytest.mark.parametrize("name", SUBSET_NAMES)
def test_a_subset_keeps_one_of_two_copies(name):
    X, y = numbers()
    X["twin"] = X["strong"]
    assert "twin" not in fit(name, X, y, 5).result_.best.names
    cheaper = fit(name, X, y, costs={"strong": 2, "twin": 1}).result_
    assert (cheaper.best.names, cheaper.copy_of) == (("weak", "twin"), {3: 5})


@each_criterion
def test_a_class_of_one_row_warns_or_is_named(name):
    X, y = numbers()
    labels = np.array(["rare", *np.array(["no", "yes"])[y[1:]]])

    def names_or_error():
        try:
            return " ".join(fit(name, X, labels).result_.best.names)
        except ValueError as error:
            return str(error)

    with pytest.warns(UserWarning, match="rare"):
        outcome = names_or_error()
    assert "strong" in outcome or "'rare'" in outcome or "two classes" in outcome


@each_criterion
def test_a_numeric_target_works_or_says_what_to_use(name):
    X, _ = numbers()
    prices = (1000 * (X["strong"] + X["weak"] + np.sin(np.arange(len(X)))) + 9000).round()
    if not criterion(name).tags.takes("regression"):
        with pytest.raises(ValueError, match=r"is for classification.*'correlation'"):
            fit(name, X, prices)
    elif name not in ("wrapper", "embedded"):
        result = fit(name, X, prices.astype(int)).result_
        assert (result.task, result.best.names) == ("regression", ("weak", "strong"))


@each_criterion
def test_fit_leaves_its_input_as_it_was(name):
    X, y = numbers()
    values = X.to_numpy().copy()
    values[::5, 0] = np.nan
    values.flags.writeable = y.flags.writeable = False
    assert fit(name, values, y).result_.best.features == (1, 3)


@each_criterion
def test_a_shortlist_speaks_of_the_original_columns(name):
    X, y = numbers()
    selector = fit(name, X, y, shortlist=3, shortlist_by="correlation")
    assert selector.result_.best.features == (1, 3)
    assert len(selector.result_.shortlisted) == 3
    assert len(selector.get_support()) == len(getattr(selector, "feature_scores_", X.T)) == 5


def test_a_function_gets_the_kind_of_table_that_fit_got():
    X, y = mixed()
    seen = []
    FeatureSelector(lambda X, y: seen.append(X) or 1.0, n_features=1).fit(pl.from_pandas(X), y)
    assert [(type(part), part.columns) for part in seen] == [(pl.DataFrame, [name]) for name in X]


def test_integer_names_are_names():
    X, y = numbers()
    X.columns = [4, 3, 2, 1, 0]
    selector = FeatureSelector("mahalanobis", n_features=2, keep=[0]).fit(X, y)
    assert selector.result_.best.names == (1, 0)
    pd.testing.assert_frame_equal(selector.transform(X[[0, 1, 2]]), X[[1, 0]])
    assert tamiz.score("r2", X, y, [1]) == tamiz.score("r2", X.to_numpy(), y, [3])


def test_transform_matches_by_name():
    X, y = numbers()
    selector, expected = fit("cfs", X, y), X[["weak", "strong"]]
    for later in (X.iloc[:, ::-1], X.assign(extra="text"), X[["strong", "weak"]]):
        pd.testing.assert_frame_equal(selector.transform(later), expected)
    with pytest.raises(ValueError, match="lacks the column 'weak'"):
        selector.transform(X.drop(columns="weak"))
    with pytest.raises(ValueError, match="expecting 5 features"):
        selector.transform(expected.to_numpy())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X, np.where(np.arange(240) < 3, np.nan, y)), "3 missing value"),
        (lambda X, y: (X, [None, *map(str, y[1:])]), "1 missing value"),
        (lambda X, y: (X.assign(weak=np.inf), y), "Infinity in column 'weak'"),
        (lambda X, y: (X, y * 0), "only one class"),
        (lambda X, y: (X, y[1:]), "X has 240 rows and y has 239"),
        (lambda X, y: (X, pd.Series(y)[::-1]), "different indexes"),
        (lambda X, y: (X.rename(columns={"weak": "strong"}), y), "repeats the column name"),
        (lambda X, y: (X[:0], y[:0]), "0 sample"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(spoil, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelector().fit(*spoil(*numbers()))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (lambda y: y * 3.5, "'odd' gives the target away"),
        (lambda y: np.array(["n", "y"])[y], "'odd' gives the target away"),
    ],
)
def test_a_doubtful_column_gets_a_warning(column, message):
    X, y = numbers()
    with pytest.warns(UserWarning, match=message):
        FeatureSelector().fit(X.assign(odd=column(y)), y)


def test_noise_gives_an_empty_selection_and_a_warning():
    X, y = numbers()
    with pytest.warns(UserWarning, match="none is kept"):
        selector = FeatureSelector().fit(X.filter(like="noise"), y)
    assert selector.transform(X).shape == (240, 0)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([0.0, 1.0], "classification"),
        ([3, 4, 5, 8], "classification"),
        (range(26), "regression"),
        ([0.5, 1.5, 2.5], "regression"),
        (range(1000, 90_000, 700), "regression"),
    ],
)
def test_the_task_follows_from_the_target_unless_given(values, task):
    X, _ = numbers()
    y = np.sort(np.resize(list(values), len(X)))[(X["strong"] + X["weak"]).rank().astype(int) - 1]
    assert fit("cfs", X, y).result_.task == task
    other = "regression" if task == "classification" else "classification"
    assert fit("anova-f", X[:], y, task=other).result_.task == other


def test_a_labelled_mask_goes_by_its_labels():
    X, y = numbers()
    mask = pd.Series(X.columns == "weak", X.columns)
    for given in (mask[::-1], mask.reset_index(drop=True)):
        assert tamiz.score("r2", X, y, given) == tamiz.score("r2", X, y, ["weak"])
    with pytest.raises(ValueError, match="Unknown column"):
        tamiz.score("r2", X, y, mask.rename({"weak": "other"}))


@pytest.mark.parametrize(
    ("settings", "rows", "message"),
    [
        ({"keep": [0, 1, 0, 1, 1]}, {}, "For a mask, give booleans"),
        ({"keep": np.array([["weak"]])}, {}, "Unknown column in keep"),
        ({"feature_groups": [[True, True, False, False, False]]}, {}, "not masks"),
        ({"costs": pd.Series([1, 2], ["weak", "weak"])}, {}, "'weak' twice"),
        ({"costs": [[1], [1, 2]]}, {}, "costs must map"),
        ({"costs": {"weak": np.inf}}, {}, "a finite number"),
        ({"n_jobs": "2"}, {}, "n_jobs"),
        ({"size_rule": np.arange(2)}, {}, "size_rule"),
        ({}, {"sample_weight": ["heavy"] * 240}, "sample_weight"),
        ({}, {"groups": ["a", "b", np.nan] * 80}, "groups has 80 missing"),
    ],
)
def test_a_setting_of_the_wrong_kind_is_named(settings, rows, message):
    with pytest.raises(ValueError, match=message):
        FeatureSelector(**settings).fit(*numbers(), **rows)


def test_groups_may_mix_numbers_and_text():
    groups = pd.Series([1, "a", 2, "b", 3] * 48)
    selector = FeatureSelector(criterion("wrapper"), n_features=2).fit(*numbers(), groups=groups)
    assert selector.result_.best.names == ("weak", "strong")


@each_criterion
def test_a_table_of_constants(name):
    X, y = numbers()
    size = {"costs": [1] * 5, "max_cost": 2}
    with pytest.warns(UserWarning, match="none is kept"):
        selector = FeatureSelector(criterion(name), **size).fit(X * 0, y)
    assert not selector.get_support().any()
    if criterion(name).tags.scores_columns:
        assert selector.feature_scores_.tolist() == [0] * 5
    if criterion(name).tags.has_p_values:
        assert selector.p_values_.tolist() == [1] * 5


def test_a_target_of_two_fractions_stays_numbers_where_numbers_are_wanted():
    X, y = numbers()
    assert FeatureSelector(lambda X, y: y.mean(), n_features=1).fit(X, y + 0.5).score_ == 1
    assert FeatureSelector(Ridge(), n_features=1).fit(X, y + 0.5).result_.task == "regression"


def test_a_big_endian_target():
    X, y = numbers()
    assert_alike(fit("cfs", X, y.astype(">i4")), fit("cfs", X, y))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_the_scale_of_a_target_changes_no_choice_and_makes_no_leak(scale):
    X, _ = numbers()
    y = X.pop("strong")
    assert FeatureSelector("bic").fit(X, y * scale).result_.best.names == ("weak",)


def test_values_too_far_apart_to_subtract_are_named():
    X, y = numbers()
    with pytest.raises(ValueError, match="column 'weak' lie too far apart"):
        fit("mahalanobis", X.assign(weak=(y * 2 - 1) * 1e308), y)


def test_an_identifier_as_the_target_gets_a_warning():
    X, _ = numbers(30)
    with pytest.warns(UserWarning, match="different on every row"):
        FeatureSelector().fit(X, [f"patient {row}" for row in range(30)])


def test_p_values_that_wait_are_not_taken_from_a_changed_table():
    X, y = numbers()
    values = X.to_numpy().copy()
    selector = fit("relieff", values, y)
    values[:, 3] = values[::-1, 0]
    with pytest.raises(ValueError, match="changed in place"):
        _ = selector.p_values_
