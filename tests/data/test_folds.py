import numpy as np
import pytest
from sklearn import model_selection as ms

from tamiz.data.folds import make_folds
from tamiz.data.validation import make_table
from tamiz.utils.errors import InputError, TamizWarning

X = np.arange(24.0)[:, None]
CLASSES = np.array(list("bba" * 8))
NUMBERS = np.linspace(0, 1, 24)
GROUPS = np.arange(24) // 3


def as_lists(folds):
    return [(train.tolist(), test.tolist()) for train, test in folds]


@pytest.mark.parametrize(
    ("y", "groups", "splitter"),
    [
        (CLASSES, None, ms.StratifiedKFold),
        (NUMBERS, None, ms.KFold),
        (CLASSES, GROUPS, ms.StratifiedGroupKFold),
        (NUMBERS, GROUPS, ms.GroupKFold),
    ],
)
def test_a_count_means_scikit_learns_folds(y, groups, splitter):
    folds = make_folds(4, make_table(X, y, groups=groups))
    assert as_lists(folds) == as_lists(splitter(4).split(X, y, groups))


@pytest.mark.parametrize("form", [lambda cv: cv, lambda cv: cv.split(X), lambda cv: [*cv.split(X)]])
def test_a_splitter_a_generator_and_a_list_agree(form):
    cv = ms.ShuffleSplit(3, random_state=0)
    assert as_lists(make_folds(form(cv), make_table(X, CLASSES))) == as_lists(cv.split(X))


def test_a_fold_may_be_a_pair_of_masks():
    held = np.arange(24) >= 20
    folds = make_folds([(~held, held)], make_table(X, CLASSES))
    assert as_lists(folds) == [(list(range(20)), [20, 21, 22, 23])]


def test_an_unseeded_splitter_follows_the_seed_and_is_not_changed():
    cv, table = ms.KFold(3, shuffle=True), make_table(X, NUMBERS)
    first, again, other = (as_lists(make_folds(cv, table, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert cv.random_state is None


@pytest.mark.parametrize("form", [lambda cv: cv, lambda cv: list(cv.split())])
def test_listed_folds_count_the_rows_of_weight_zero(form):
    weights = np.arange(24) % 5 != 3
    table = make_table(X, NUMBERS, sample_weight=weights)
    (train, test), _ = make_folds(form(ms.PredefinedSplit(np.arange(24) % 2)), table)
    assert table.block()[0, test].tolist() == [row for row in range(0, 24, 2) if weights[row]]
    assert table.block()[0, train].tolist() == [row for row in range(1, 24, 2) if weights[row]]


def test_a_rare_class_is_named_in_one_warning():
    with pytest.warns(TamizWarning, match="Class 'c' has fewer than 5 rows") as caught:
        assert len(make_folds(5, make_table(X, [*CLASSES[:-1], "c"]))) == 5
    assert len(caught) == 1


@pytest.mark.filterwarnings("ignore::tamiz.utils.errors.TamizWarning")
@pytest.mark.parametrize(
    ("cv", "y", "message"),
    [
        (1, CLASSES, "at least 2"),
        ("five", CLASSES, "number of folds"),
        (25, NUMBERS, "at least 25 rows"),
        (20, CLASSES, "Class 'a', 'b' has fewer than 20 rows"),
        (3, ["a"] * 23 + ["b"], "every row of class 'b'"),
        (ms.GroupKFold(2), CLASSES, "Pass `groups`"),
        (ms.StratifiedKFold(2), NUMBERS, "cannot split"),
        ([([0, 1, 2], [24])], CLASSES, "row 24, and X has 24 rows"),
        ([([0, 1, 2], [-1])], CLASSES, "row -1"),
        ([(np.arange(12) < 9, np.arange(12) >= 9)], CLASSES, "mask of 12 rows, and X has 24"),
        ([([0, 1, 2], [])], CLASSES, "a row to hold out"),
        ([0, 1, 0, 1], CLASSES, "must be a pair"),
        ([], CLASSES, "no fold"),
    ],
)
def test_impossible_folds_are_refused(cv, y, message):
    with pytest.raises(InputError, match=message):
        make_folds(cv, make_table(X, y))
