"""What each rule of the default method is worth: the same tables, without one at a time."""

import hashlib
import warnings
from contextlib import nullcontext
from itertools import chain, product
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import real_tables
from benchmarks.bench_default import by_tamiz, noise_table, planted
from benchmarks.harness import Report
from tamiz.methods.auto import method, size
from tamiz.methods.auto.trials import Trials
from tamiz.models.learners.base import never_stop

WITHOUT = {
    "None": nullcontext(),
    "The margin": patch.object(size, "_MOST_MARGIN", 0),
    "The score's bound beside the errors'": patch.object(size, "_FOR_SCORE", 1e9),
    "Less tolerance for a weak signal": patch.object(size, "_SHARE_OF_LEAD", 1e9),
    "The price of a column": patch.object(size, "_PRICE", 0),
    "The second try without noise": patch.object(
        method, "without_noise", lambda chosen, *_: chosen
    ),
    "The test for nothing": patch.object(method, "LEVEL", 1),
}
FIGURES = ("Mean loss", "Worst loss", "Mean loss of accuracy", "Median share kept")
FIGURES += ("The same, of over 1,000 columns",)
MOST_ROWS = 1000
PLANTED, N_NOISE = list(product((400, 700, 1000, 3000), (20, 50, 200))), 40


def trainings_shared():
    """The rules change which trainings are asked for, and not their answers."""
    answers, train = {}, Trials.run

    def run(self, name, split, columns, n_rounds=None, poll=never_stop):
        rows = hashlib.sha1(self.table.block([0, self.table.n_columns - 1]).tobytes()).digest()
        fold = split if isinstance(split, int) else None
        key = rows, name, fold, columns.tobytes(), n_rounds
        if key not in answers:
            answers[key] = train(self, name, split, columns, n_rounds, poll)
        return answers[key]

    return patch.object(Trials, "run", run)


def weak_signal():
    """Ten columns that each tell a little about a rare class, among twenty."""
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 20))
    return X, (X[:, :10].sum(axis=1) / 5 + random.logistic(size=20_000) > 3) * 1


def without_each(work, *arguments):
    with trainings_shared():
        for rule_removed in WITHOUT.values():
            with rule_removed:
                yield work(*arguments)


def run():
    every = chain(
        real_tables.first_tables(),
        real_tables.from_r(real_tables.SECOND),
        real_tables.fresh_tables(),
    )
    tables = [table for table in every if len(table.y) <= MOST_ROWS]
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        trials = [list(without_each(table.trial, by_tamiz)) for table in tables]
        kept = [list(without_each(by_tamiz, *planted(*shape, 2))) for shape in PLANTED]
        kept.append(list(without_each(by_tamiz, *weak_signal())))
        noise = [
            list(without_each(by_tamiz, *noise_table((200, 20), "classes", seed)))
            for seed in range(N_NOISE)
        ]
    report = Report(
        "The default without each rule",
        f"The first figures are of the {len(tables)} real tables of `default` with at most "
        f"{MOST_ROWS:,} rows, since few rows are where the rules act. "
        f"{real_tables.PROTOCOL} The planted tables are {len(kept)}, with 10 true columns each "
        f"among 20 to 200; one has a weak signal in 20,000 rows. The {N_NOISE} tables of noise are "
        "200 by 20.",
        ("Rule removed", *FIGURES, "Planted: true and false columns", "Noise tables not empty"),
    )
    for at, rule in enumerate(WITHOUT):
        figures = real_tables.summary([each[at] for each in trials])
        true, false = np.sum([(each[at][:10].sum(), each[at][10:].sum()) for each in kept], axis=0)
        n_kept = sum(each[at].any() for each in noise)
        report.rows.append((rule, *map(figures.get, FIGURES), f"{true}, {false}", n_kept))
    yield report
