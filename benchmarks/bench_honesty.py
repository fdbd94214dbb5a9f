"""Whether `assess` is honest for each kind of rows: on noise, on signal, and in its interval."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

import tamiz
from benchmarks import simulated_rows as rows
from benchmarks.harness import Report

N_TABLES, N_COLUMNS, SIZE, N_FRESH = 100, 12, 2, 6000
N_SPANS, SPAN = 12, 50


class LeastSquares(BaseEstimator):
    """A judge with none of the checks that take scikit-learn's models most of their time."""

    def fit(self, X, y, sample_weight=None):
        root = np.ones(len(y)) if sample_weight is None else np.sqrt(sample_weight)
        design = np.column_stack([np.asarray(X, float), np.ones(len(y))])
        self.coef_ = np.linalg.lstsq(design * root[:, None], y * root)[0]
        return self

    def values(self, X):
        return np.asarray(X, float) @ self.coef_[:-1] + self.coef_[-1]


class Line(RegressorMixin, LeastSquares):
    predict = LeastSquares.values


class Plane(ClassifierMixin, LeastSquares):
    classes_ = np.arange(2)
    decision_function = LeastSquares.values

    def predict(self, X):
        return (self.values(X) > 0.5) * 1


def rare_class(seed, strength, n_columns, n_rows=500):
    """Six cases in 500 rows."""
    random = np.random.default_rng(seed)
    y = (random.permutation(n_rows) < 0.012 * n_rows).astype(int)
    X, _, _, true = rows.independent(seed, strength, n_columns, n_rows)
    X[:] = random.normal(size=X.shape)
    X[true] += 1.2 * y[:, None]
    return rows.Simulated(X, y, {}, true)


def frequencies(seed, strength, n_columns, n_rows=200):
    """Distinct records, each of which stands for up to four like rows."""
    counts = np.random.default_rng([seed, 1]).integers(1, 5, n_rows)
    table = rows.independent(seed, strength, n_columns, n_rows)
    return table._replace(keywords={"sample_weight": counts})


def few_subjects(seed, strength, n_columns, n_rows=480, n_subjects=12):
    """Twelve patients of 40 rows, whose groups are given."""
    table = rows.subjects(seed, strength, n_columns, n_rows, n_subjects)
    return table._replace(
        X=table.X.drop(columns="patient"), keywords={"groups": table.X["patient"]}
    )


def new_rows(make, table, seed, strength):
    yield make([seed, 2], strength, N_COLUMNS, n_rows=N_FRESH)[:2]


def new_records(make, table, seed, strength):
    return new_rows(rows.independent, table, seed, strength)


def new_subjects(make, table, seed, strength):
    yield make([seed, 2], strength, N_COLUMNS, n_rows=N_FRESH, n_subjects=N_FRESH // 2)[:2]


def next_spans(make, table, seed, strength):
    """Ways in which the series could go on, for as long as a fold."""
    memory, last = make.keywords["memory"], table.X.drop(columns="day").iloc[-1]
    left = memory ** np.arange(1, SPAN + 1)
    for number in range(N_SPANS):
        X, y, _, _ = make([seed, 2, number], strength, N_COLUMNS, n_rows=SPAN)
        yield X.drop(columns="day") + np.outer(left, last), y + left * table.y[-1]


# For each kind, its tables and the new rows on which the true score is measured.
KINDS = {
    "Independent": (rows.independent, new_rows),
    "6 cases in 500": (rare_class, new_rows),
    "Skewed columns": (rows.skewed, new_rows),
    "Sorted": (rows.sorted_rows, new_rows),
    "Copies": (rows.copies, new_records),
    "60 subjects with one class": (rows.subjects, new_subjects),
    "12 subjects of 40 rows": (few_subjects, new_subjects),
    "Subjects with a changing target": (rows.visits, new_subjects),
    "Series with memory 0.8": (partial(rows.series, memory=0.8), next_spans),
    "Random walks": (partial(rows.series, memory=1.0), next_spans),
    "Sampling weights": (rows.sampling_weights, new_records),
    "Frequency weights": (frequencies, new_records),
}


class Outcome(NamedTuple):
    score: float
    truth: float
    chance: float
    low: float
    high: float

    @property
    def covers(self):
        return self.low <= self.truth <= self.high


def assessed(kind, seed, strength):
    """One table's assessment, beside what its selection and model really score on new rows."""
    make, fresh = KINDS[kind]
    table = make(seed, strength, N_COLUMNS)
    model = Plane() if table.y.dtype.kind == "i" else Line()
    with warnings.catch_warnings(action="ignore"):
        selector = tamiz.FeatureSelector("anova-f", n_features=SIZE)
        found = tamiz.assess(
            selector, table.X, table.y, model=model, random_state=0, **table.keywords
        )
    kept, scorer = list(found.selected), get_scorer(found.scoring)
    model.fit(table.X[kept], table.y, table.keywords.get("sample_weight"))
    truth = np.mean([scorer(model, X[kept], y) for X, y in fresh(make, table, seed, strength)])
    return Outcome(found.score, truth, found.chance_score, *found.interval)


def run():
    report = Report(
        "Honest scores for each kind of rows",
        f"For each kind, {N_TABLES} tables of noise and {N_TABLES} with five true columns of "
        f"{N_COLUMNS}. `assess` runs the best {SIZE} by F with a least-squares judge, its default "
        "score and no option but the weights, or the 12 subjects' groups. The truth is the score "
        "of the final columns and model on new rows. Scores are medians over the tables.",
        ("Rows", "Noise: score", "No column", "Signal: score", "Truth", "95% interval covers"),
    )
    for kind in KINDS:
        noise, signal = (
            [assessed(kind, seed, strength) for seed in range(N_TABLES)] for strength in (0, 1)
        )
        without, having = (Outcome(*np.median(own, axis=0)) for own in (noise, signal))
        scores = without.score, without.chance, having.score, having.truth
        coverage = np.mean([own.covers for own in noise + signal])
        report.rows.append((kind, *(f"{own:.3f}" for own in scores), f"{coverage:.0%}"))
    yield report
