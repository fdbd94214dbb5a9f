"""The false discovery rate and the power of the ranking filters, for each kind of rows."""

import warnings

import numpy as np
from scipy import stats
from sklearn.feature_selection import f_classif, f_regression

import tamiz
from benchmarks.harness import Report
from benchmarks.simulated_rows import KINDS, N_TRUE
from tamiz.utils.errors import InputError

LEVEL = 0.05
N_TABLES = {"anova-f": 600, "info-gain": 40, "relieff": 6}
# A difference in spread tells about the class, and these criteria are right to find it.
SEES_SPREAD = ("info-gain", "relieff")
DIFFER_IN_SPREAD = ("Unequal variances", "A skewed target sets the spread")
COLUMNS = ("Rows", "Test", "Tables", "Rate on noise", "Rate with signal", "Power")


def by_tamiz(criterion):
    def select(X, y, keywords):
        selector = tamiz.FeatureSelector(criterion, n_jobs=1, random_state=0)
        return set(selector.fit(X, y, **keywords).result_.best.names)

    return select


def by_classical_f(X, y, _):
    X = X.select_dtypes("number")
    p_values = (f_classif if y.dtype.kind == "i" else f_regression)(X, y)[1]
    return set(X.columns[stats.false_discovery_control(np.nan_to_num(p_values, nan=1)) <= LEVEL])


def simulate(make, select, strength, n_tables):
    """By table, the share of its discoveries that are false, and of the true columns found."""
    shares = []
    for seed in range(n_tables):
        X, y, keywords, true = make(seed, strength)
        found = select(X, y, keywords)
        shares.append((len(found - {*true}) / max(len(found), 1), len(found & {*true}) / N_TRUE))
    return np.array(shares).T


def rate(shares):
    return f"{shares.mean():.3f} ± {stats.sem(shares):.3f}"


def run():
    report = Report(
        "False discoveries and power of the filters",
        f"Each filter with no size and no option, so at a false discovery rate of {LEVEL}, on "
        f"generated tables of 50 columns, of which none or {N_TRUE} tell. A rate is the mean share "
        "of a table's discoveries that are false, with its standard error. The classical F test is "
        "scikit-learn's, with Benjamini and Hochberg's correction. `correlation` has the p-values "
        "of `anova-f`.",
        COLUMNS,
    )
    tests = {"classical F": by_classical_f, **{name: by_tamiz(name) for name in N_TABLES}}
    for kind, make in KINDS.items():
        for name, select in tests.items():
            if kind in DIFFER_IN_SPREAD and name in SEES_SPREAD:
                continue
            count = N_TABLES.get(name, 40)
            try:
                with warnings.catch_warnings(action="ignore"):
                    (noise, _), (false, power) = (
                        simulate(make, select, at, count) for at in (0, 1)
                    )
            except InputError:  # information gain takes no numeric target, and ReliefF no weights
                continue
            report.rows.append((kind, name, count, rate(noise), rate(false), f"{power.mean():.2f}"))
    yield report
