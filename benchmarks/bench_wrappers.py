"""Wrappers against the sequential selectors of scikit-learn and mlxtend."""

import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from benchmarks.harness import Report, duration, in_fresh_process, timed, timed_in_turns
from tamiz import FeatureSelector
from tamiz.criteria import Wrapper

N_CHOSEN = 10
MODELS = {
    "k-NN": KNeighborsClassifier(),
    "Naive Bayes": GaussianNB(),
    "LDA": LinearDiscriminantAnalysis(),
    "Ridge": Ridge(),
    "Logistic": LogisticRegression(),
}
# The search, the rows and the columns.
VARIANTS = {
    "SBS": ("sbs", 1000, 100),
    "SFFS": ("sffs", 1000, 100),
    "SFS, 10,000 rows": ("sfs", 10_000, 100),
    "SFS, 1,000 columns": ("sfs", 1000, 1000),
}
SAMPLED_SUBSETS = 9
DATA = "`make_classification(1000, 100, n_informative=10, n_redundant=10)`"


def problem(n_rows=1000, n_columns=100):
    return make_classification(n_rows, n_columns, n_informative=10, n_redundant=10, random_state=0)


def select(model, X, y, search="sfs", size=N_CHOSEN, fast=True):
    task = "regression" if is_regressor(model) else "classification"
    selector = FeatureSelector(Wrapper(model, fast=fast), search, size, task=task, n_jobs=1)
    return selector.fit(X, y)


def chosen(selector):
    return tuple(selector.get_support(indices=True))


def by_scikit_learn(model, X, y, size=N_CHOSEN):
    return chosen(SequentialFeatureSelector(model, n_features_to_select=size).fit(X, y))


def by_mlxtend(model, X, y):
    from mlxtend.feature_selection import SequentialFeatureSelector

    return tuple(SequentialFeatureSelector(model, k_features=N_CHOSEN).fit(X, y).k_feature_idx_)


def same_score(selector, model, X, y):
    """Whether scikit-learn gives the chosen subset the same score, or how far off its solver is."""
    gap = abs(cross_val_score(model, selector.transform(X), y).mean() - selector.score_)
    within_tolerance = isinstance(model, LogisticRegression) and 1e-9 < gap < 3e-3
    return f"{gap:.1g} apart (lbfgs's tolerance)" if within_tolerance else bool(gap <= 1e-9)


def parting_tie(selector, model, X, y, theirs):
    """The step at which one of the peer's columns ties with tamiz's; False if there is none."""

    def score(columns):
        return cross_val_score(model, X[:, sorted(columns)], y).mean()

    taken = []
    for column in selector.result_.entry_order:
        ours = score([*taken, column])
        rivals = set(theirs) - {*taken, column}
        if any(abs(score([*taken, rival]) - ours) < 1e-12 for rival in rivals):
            final = f"{selector.score_:.3f} against {score(theirs):.3f}"
            return f"a tie in step {len(taken) + 1}, then {final}"
        if column not in theirs:
            break
        taken.append(column)
    return False


def forward_selection():
    peers = {"scikit-learn": by_scikit_learn}
    if find_spec("mlxtend"):
        peers["mlxtend"] = by_mlxtend
    report = Report(
        "Fast wrappers",
        f"SFS, 10 of 100 columns of {DATA}, five folds, one core each, the whole `fit`, warm. The "
        "peer is the faster of scikit-learn's and mlxtend's selectors"
        f"{'' if 'mlxtend' in peers else ' (mlxtend is not installed)'}. "
        "*Same* means the same subset, with the same score. At a tie tamiz takes the earlier "
        "column, and the peers the one that rounding favours.",
    )
    X, y = problem()
    for name, model in MODELS.items():
        seconds, selector = timed(partial(select, model, X, y), repeats=5)
        runs = {peer: timed(partial(fit, model, X, y), 1, False) for peer, fit in peers.items()}
        fastest = min(runs, key=lambda peer: runs[peer][0])
        same = same_score(selector, model, X, y)
        if same and chosen(selector) not in [subset for _, subset in runs.values()]:
            same = parting_tie(selector, model, X, y, runs[fastest][1])
        report.race(name, fastest, runs[fastest][0], seconds, same=same)
    return report


def refitting_seconds(model, X, y, search, n_evaluations):
    """An estimate from a few random subsets, whose sizes are spread as the search's are."""
    n_columns, rng = X.shape[1], np.random.default_rng(0)
    sizes = np.arange(N_CHOSEN, n_columns) if search == "sbs" else np.arange(1, N_CHOSEN + 1)
    counts = sizes + 1 if search == "sbs" else n_columns - sizes + 1
    shares = (np.arange(SAMPLED_SUBSETS) + 0.5) / SAMPLED_SUBSETS
    sample = np.quantile(np.repeat(sizes, counts), shares).astype(int)
    tables = [X[:, rng.choice(n_columns, size, replace=False)] for size in sample]
    seconds, _ = timed(lambda: [cross_val_score(model, table, y) for table in tables], 1, False)
    return seconds / len(tables) * n_evaluations


def other_searches_and_shapes():
    report = Report(
        "Fast wrappers on other searches and shapes",
        "The same job with one thing changed. The peers would take hours in all, so their time is "
        f"**estimated**: that of `cross_val_score` on {SAMPLED_SUBSETS} subsets of typical sizes, "
        "scaled to the subsets that tamiz evaluated. *Same* means that `cross_val_score` gives "
        "the chosen subset the same score.",
    )
    for variant, (search, n_rows, n_columns) in VARIANTS.items():
        X, y = problem(n_rows, n_columns)
        for name, model in MODELS.items():
            select(model, X[:100, :12], y[:100], search)
            seconds, selector = timed(partial(select, model, X, y, search), 1, False)
            theirs = refitting_seconds(model, X, y, search, selector.result_.n_evaluations)
            same = same_score(selector, model, X, y)
            report.race(f"{name}, {variant}", "refitting (estimated)", theirs, seconds, same=same)
    return report


def plain_path():
    report = Report(
        "The plain path",
        f"SFS, 3 of the first 40 columns of {DATA}, with `fast=False`. Five folds, one core each, "
        "best of five.",
    )
    X, y = problem()
    jobs = {
        "Naive Bayes": (GaussianNB(), X[:, :40]),
        "Naive Bayes, a frame": (GaussianNB(), pd.DataFrame(X[:, :40]).add_prefix("x")),
        "Tree": (DecisionTreeClassifier(random_state=0), X[:, :40]),
    }
    for name, (model, table) in jobs.items():
        (seconds, selector), (theirs, subset) = timed_in_turns(
            partial(select, model, table, y, size=3, fast=False),
            partial(by_scikit_learn, model, table, y, 3),
        )
        same = chosen(selector) == subset
        report.race(name, "scikit-learn", theirs, seconds, same=same)
    return report


def select_on_many_rows():
    X, y = problem(20_000)
    with threadpool_limits(1):
        return timed(partial(select, KNeighborsClassifier(), X, y), 1, False)[0]


def neighbours_memory():
    report = Report(
        "Memory of the k-NN wrapper",
        "SFS, 10 of 100 columns, five folds, one core. The peak is that of a whole fresh process.",
        ("Rows", "Time", "Peak memory"),
    )
    seconds, megabytes = in_fresh_process(select_on_many_rows)
    report.rows.append(("20,000", duration(seconds), f"{megabytes:,.0f} MB"))
    return report


def run():
    for measure in (forward_selection, other_searches_and_shapes, plain_path, neighbours_memory):
        # The redundant columns are collinear, of which scikit-learn's models warn at each fit.
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            report = measure()
        yield report
