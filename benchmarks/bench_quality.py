"""How good the recommendation of `compare` is, when it too is made inside the folds."""

import warnings
from itertools import islice

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import sparse
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import RFECV, SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tamiz
from benchmarks.harness import REFERENCE, Report, literature
from tamiz.assessment.holdout import reduced
from tamiz.assessment.judge import Judge, candidate_models
from tamiz.data.folds import make_folds
from tamiz.data.validation import make_table

RIVALS = ("All columns", "SelectKBest", "RFECV")
K_BEST = (2, 5, 10, 20, 50, 100, 200, 500)
N_FOLDS = 5


def reference_sets():
    yield "breast cancer", *datasets.load_breast_cancer(return_X_y=True)
    yield "digits", *datasets.load_digits(return_X_y=True)
    if not REFERENCE.is_dir():
        return
    for name in ("sonar", "ionosphere", "diabetes", "glass", "vote", "credit-g"):
        yield name, *tamiz.read_table(REFERENCE / "weka" / f"{name}.arff")
    yield "hitters", *tamiz.read_table(REFERENCE / "literature" / "hitters.csv", target="Salary")
    for name in ("madelon", "colon", "leukemia", "prostate_ge", "arcene"):
        yield name, *literature(name)
    X, y = literature("pcmac")
    yield "pcmac", sparse.csr_matrix(X), y


def standardiser(X):
    """What scikit-learn's selectors need: numbers on one scale, without gaps."""
    if not isinstance(X, pd.DataFrame):
        return StandardScaler(with_mean=not sparse.issparse(X))
    encoder = OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False)
    labels = make_column_selector(dtype_exclude="number")
    encoding = make_column_transformer((encoder, labels), remainder=SimpleImputer())
    return make_pipeline(encoding, StandardScaler())


def peers(X, y, has_classes):
    """`SelectKBest` and `RFECV`, fitted. A linear model's cross-validation gives each its size."""
    linear = LogisticRegression(max_iter=1000) if has_classes else Ridge()
    scaler = standardiser(X)
    values = scaler.fit_transform(X)
    ranked = make_pipeline(SelectKBest(f_classif if has_classes else f_regression), linear)
    sizes = [*(k for k in K_BEST if k < values.shape[1]), "all"]
    k_best = GridSearchCV(ranked, {"selectkbest__k": sizes}).fit(values, y).best_estimator_[0]
    elimination = RFECV(linear, step=0.05).fit(values, y)
    return make_pipeline(scaler, k_best), make_pipeline(scaler, elimination)


def one_fold(judge, fold):
    """The held-out score and the size of the recommendation and of each rival; and its name."""
    warnings.simplefilter("ignore")
    part = judge.table.take_rows(fold[0])
    X, y = part.original(), part.target.labels
    found = tamiz.compare(X, y, task=part.target.task, random_state=0)
    outcomes = []
    for fitted in (found.selector, None, *peers(X, y, part.target.is_classification)):
        everything = judge, np.arange(part.n_columns)
        own, columns = everything if fitted is None else reduced(fitted, judge)
        outcomes.append((own.verdict(columns, fold).score, len(columns)))
    return outcomes, found.recommended or "nothing"


def trials(X, y):
    table = make_table(X, y)
    judge = Judge(candidate_models(None, table, 0), table, None, 0)
    splitter = StratifiedKFold if table.target.is_classification else KFold
    folds = make_folds(splitter(N_FOLDS, shuffle=True, random_state=0), table)
    return [delayed(one_fold)(judge, fold) for fold in folds]


def row(name, shape, answers):
    outcomes, names = zip(*answers, strict=True)
    scores, sizes = np.mean(outcomes, axis=0).T
    cells = [f"{score:.3f} ({size:,.0f})" for score, size in zip(scores, sizes, strict=True)]
    gaps = dict(zip(RIVALS, np.round(scores[1:], 3) - np.round(scores[0], 3), strict=True))
    losses = ", ".join(f"{rival} by {gap:.3f}" for rival, gap in gaps.items() if gap > 0)
    counts = pd.Series(names).value_counts()
    usual = f"{counts.index[0]} ({counts.iloc[0]} of {N_FOLDS})"
    return name, f"{shape[0]:,} x {shape[1]:,}", *cells, usual, losses


def run():
    report = Report(
        "The quality of the recommendation",
        "Held-out accuracy (R2 for hitters), with the mean number of columns in brackets, over "
        "five shuffled folds. `compare` runs with its defaults inside each fold's training rows; "
        "where it recommends nothing, all columns are kept. The peers get standardised numbers "
        "and indicators, and choose their size by a linear model's cross-validation; `RFECV` drops "
        "5% of the columns at a step. The same judge scores all four: boosted trees or a "
        "linear model, as the training rows choose. On the small sets, a few hundredths are noise.",
        ("Data", "Shape", "compare", *RIVALS, "Most often recommended", "Loses to"),
    )
    sets = list(reference_sets())
    answers = iter(Parallel(-1)(trial for _, X, y in sets for trial in trials(X, y)))
    report.rows += [row(name, X.shape, islice(answers, N_FOLDS)) for name, X, _ in sets]
    yield report
