"""Survival and several targets: the default method beside the usual penalised path, on real tables.

The tables are `survival/NAME.csv.gz`, which end in `time` and `event`, and
`several/NAME_COUNTtargets.csv.gz` or `..._COUNTlabels.csv.gz`, which end in the targets.
"""

import re
import time
import warnings
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import MultiTaskLassoCV, RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.harness import REFERENCE, Report, duration
from tamiz import FeatureSelector
from tamiz.data.targets.risk_sets import CoxLoss
from tamiz.models.cox import CoxRidge

COLUMNS = ("Table", "Rows by columns", "All", "Loss", "Share", "CPU time")
COLUMNS += ("Peer's loss", "Peer's share", "Peer's time")
# MultiTaskLassoCV takes many minutes on a table with more coefficients than this.
MOST_PEER_COEFFICIENTS = 10_000


def encoded(X, train):
    """Standardised numbers and indicators, and the column that each comes from."""
    blocks = [pd.get_dummies(X[[name]], dtype=float).astype(float) for name in X]
    inputs = pd.concat(blocks, axis=1).to_numpy()
    means, spreads = np.nanmean(inputs[train], axis=0), np.nanstd(inputs[train], axis=0)
    owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return np.nan_to_num((inputs - means) / np.where(spreads > 0, spreads, 1)), owners


def concordance(y, risks):
    return CoxLoss(y["time"], np.ones(len(y)), y["event"]).concordance(np.float64(risks))


def survival_scores(inputs, y, train, test):
    from xgboost import XGBRegressor

    signed = np.where(y["event"], y["time"], -y["time"])
    trees = XGBRegressor(
        objective="survival:cox", n_estimators=200, learning_rate=0.05, max_depth=3,
        colsample_bytree=0.3, max_bin=32, n_jobs=1,
    )  # fmt: skip
    models = CoxRidge().fit(inputs[train], y[train]), trees.fit(inputs[train], signed[train])
    return [concordance(y[test], model.predict(inputs[test])) for model in models]


def coxnet(inputs, y):
    """Its penalty is chosen in five folds, along one warm path each."""
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    whole = CoxnetSurvivalAnalysis(l1_ratio=0.9, alpha_min_ratio=0.01).fit(inputs, y)
    scores = np.zeros(len(whole.alphas_))
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(y, y["event"]):
        path = clone(whole).set_params(alphas=whole.alphas_).fit(inputs[train], y[train]).coef_
        scores[: path.shape[1]] += [
            concordance(y[test], risks) for risks in (inputs[test] @ path).T
        ]
    return whole.coef_[:, scores.argmax()] != 0


def standardised(Y):
    return ((Y - Y.mean()) / Y.std().replace(0, 1)).to_numpy()


def several_scores(inputs, Y, train, test):
    are_labels, truth = (Y.nunique() == 2).all(), standardised(Y)
    varies = np.ptp(truth[test], axis=0) > 0
    ridge = RidgeCV(np.logspace(-2, 5, 15), alpha_per_target=True)
    trees = ExtraTreesRegressor(100, min_samples_leaf=2, max_features=0.3, random_state=0)
    guesses = [
        model.fit(inputs[train], truth[train]).predict(inputs[test])[:, varies]
        for model in (ridge, trees)
    ]
    if are_labels:
        return [roc_auc_score(truth[test][:, varies] > 0, guess) for guess in guesses]
    return [r2_score(truth[test][:, varies], guess) for guess in guesses]


def multi_task_lasso(inputs, Y):
    return MultiTaskLassoCV().fit(inputs, standardised(Y)).coef_.any(axis=0)


def with_cpu_time(work, *arguments):
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        return work(*arguments), time.process_time() - start


def default(X, y):
    return FeatureSelector().fit(X, y).get_support()


def measure(name, X, y, folds, scores_of, peer):
    """A row of `COLUMNS`. Each set of columns is scored by the judge that is better on average."""
    chance = 0.5 if isinstance(y, np.ndarray) or (y.nunique() == 2).all() else 0.0
    whole, sides = [], ([], [])
    for train, test in folds:
        (inputs, owners), known = encoded(X, train), y.take(train, axis=0)
        whole.append(scores_of(inputs, y, train, test))
        support, seconds = with_cpu_time(default, X.iloc[train], known)
        choices = [(np.flatnonzero(support), seconds)]
        if peer is not None:
            used, seconds = with_cpu_time(peer, inputs[train], known)
            choices.append((np.unique(owners[used]), seconds))
        for side, (columns, seconds) in zip(sides, choices, strict=False):
            kept = inputs[:, np.isin(owners, columns)]
            scores = scores_of(kept, y, train, test) if len(columns) else [chance] * 2
            side.append([*scores, len(columns) / X.shape[1], seconds])
    best = np.mean(whole, axis=0).max()
    row = [name, f"{len(X):,} by {X.shape[1]:,}", f"{best:.3f}"]
    for side in sides:
        if not side:
            return (*row, "not run", "", "")
        *scores, share, seconds = np.mean(side, axis=0)
        n_empty = sum(not fold[2] for fold in side)
        empty = f" (empty in {n_empty})" * bool(n_empty)
        row += [f"{best - max(scores):.3f}", f"{share:.0%}{empty}", duration(seconds)]
    return tuple(row)


def survival_row(path):
    X = pd.read_csv(path)
    y = np.empty(len(X), [("event", bool), ("time", float)])
    y["event"], y["time"] = X.pop("event"), X.pop("time")
    X = X.astype({name: "category" for name in X if name.startswith("fac_")})
    folds = StratifiedKFold(3, shuffle=True, random_state=0).split(y, y["event"])
    peer = coxnet if find_spec("sksurv") else None
    with_cpu_time(default, X.iloc[:150, :5], y[:150])  # loads the kernels
    return measure(path.name.partition(".")[0], X, y, folds, survival_scores, peer)


def several_row(path):
    name, count = re.match(r"(.*)_(\d+)", path.name).groups()
    frame = pd.read_csv(path)
    X, Y = frame.iloc[:, : -int(count)], frame.iloc[:, -int(count) :]
    folds = KFold(3, shuffle=True, random_state=0).split(X)
    peer = multi_task_lasso if X.shape[1] * Y.shape[1] <= MOST_PEER_COEFFICIENTS else None
    with_cpu_time(default, X.iloc[:150, :5], Y[:150])
    return measure(name, X, Y, folds, several_scores, peer)


def run():
    survival = Report(
        "Survival",
        "Three shuffled folds. The loss is Harrell's C with all columns less that with the kept "
        "ones, by the better of tamiz's ridge Cox and XGBoost's Cox. The peer is scikit-survival's "
        "`CoxnetSurvivalAnalysis(l1_ratio=0.9)`, with its penalty chosen in five folds. Times are "
        "of one selection.",
        COLUMNS,
    )
    survival.rows += map(survival_row, sorted(REFERENCE.glob("survival/*.csv.gz")))
    yield survival
    several = Report(
        "Several targets",
        "Three shuffled folds. The score is the mean ROC AUC or R2, by the better of ridge "
        "regression and extra trees. The peer is `MultiTaskLassoCV`.",
        COLUMNS,
    )
    several.rows += map(several_row, sorted(REFERENCE.glob("several/*.csv.gz")))
    yield several
