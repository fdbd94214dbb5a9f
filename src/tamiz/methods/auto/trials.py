"""The default method's trainings: in each fold, and on all rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tamiz.data.table import Table
from tamiz.data.targets.losses import Loss
from tamiz.methods.auto.sample import Sample
from tamiz.models.learners.base import Learner, Poll, Split, never_stop
from tamiz.models.learners.pair import held_out_score, make_learners
from tamiz.models.scoring import Scoring
from tamiz.stats.chance import agreements
from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.parallel import Context

N_BATCHES = 32


@dataclass(frozen=True, eq=False)
class Point:
    """How a learner did at one size. `errors` and `agreements` are by held-out row, fold by fold.

    `n_needed` columns hold nearly all of the worth, and boosting needed `n_rounds`. Of several
    targets, `batch_errors` has each one's summed errors in the same batches of unrelated rows.
    """

    size: int
    fold_scores: Floats
    beside: dict[str, float]
    errors: Floats
    agreements: Floats
    n_needed: int
    n_rounds: int
    batch_errors: Floats

    @classmethod
    def of(cls, size: int, answers: list[dict[str, Any]], n_needed: int) -> Self:
        """From each fold's answer to `Trials.run`."""
        beside = pd.DataFrame([answer["beside"] for answer in answers], dtype=float).mean()
        return cls(
            size,
            np.array([answer["score"] for answer in answers]),
            beside.to_dict(),
            np.concatenate([[], *(answer["errors"] for answer in answers)]),
            np.concatenate([[], *(answer["agreements"] for answer in answers)]),
            n_needed,
            math.ceil(sum(answer["n_rounds"] for answer in answers) / max(len(answers), 1)),
            np.sum([answer.get("batch_errors", []) for answer in answers], axis=0),
        )

    @property
    def score(self) -> float:
        return float(self.fold_scores.mean())


@dataclass(frozen=True, eq=False)
class Trials:
    """All that a training needs, as one argument that a cluster's workers get once.

    The learners take columns in the order of their `places`.
    """

    table: Table
    learners: Mapping[str, Learner]
    places: Ints
    splits: list[Split]
    scoring: Scoring

    @classmethod
    def on(cls, sample: Sample, scoring: Scoring, poll: Poll) -> Self:
        learners = make_learners(sample.table, poll)
        return cls(sample.table, learners, sample.column_places, sample.splits, scoring)

    @property
    def tests(self) -> list[Ints]:
        return [split.test for split in self.splits]

    def run(
        self,
        name: str,
        split: Split | int,
        columns: Ints,
        n_rounds: int | None = None,
        poll: Poll = never_stop,
    ) -> dict[str, Any]:
        """Train on a split, or in the fold of a number. The answer is plain, for the checkpoint."""
        split = self.splits[split] if isinstance(split, int) else split
        learner, order = self.learners[name], np.argsort(self.places[columns])
        fit = learner.train(columns[order], split, n_rounds, poll)
        answer = {
            "worth": fit.worth[np.argsort(order)].tolist(),
            "confirmed": fit.confirmed[np.argsort(order)].tolist(),
            "n_rounds": fit.n_rounds,
        }
        return answer | (self._held_out(fit.raw, columns, split.test) if len(split.test) else {})

    def _held_out(self, raw: Floats, columns: Ints, test: Ints) -> dict[str, Any]:
        table, loss = self.table, self._loss.take(test)
        predictions = loss.predictions(raw)
        batches, among = table.rows.units[test] % N_BATCHES, table.rows.reference(test)
        return {
            "score": held_out_score(table, self.scoring, predictions, columns, test),
            "beside": table.target.scores_beside(predictions, test, table.row_weights, among),
            "errors": loss.errors(raw).tolist(),
            "batch_errors": [
                np.bincount(batches, errors * loss.weights, N_BATCHES).tolist()
                for errors in loss.errors_by_target(raw)
            ],
            "agreements": agreements(table, test, predictions).tolist(),
        }

    @property
    def _loss(self) -> Loss:
        return next(iter(self.learners.values())).loss

    def _constant(self, split: Split) -> Floats:
        return self._loss.take(split.test).repeated(self._loss.take(split.train).constant())

    def chance(self) -> Point:
        """How a constant prediction does."""
        answers = [
            self._held_out(self._constant(split), np.arange(0), split.test) | {"n_rounds": 0}
            for split in self.splits
        ]
        return Point.of(0, answers, 0)

    def best_skill(self, split: Split, context: Context) -> float:
        """The share of a constant's error on a split that the better learner takes away."""
        loss, columns = self._loss.take(split.test), np.argsort(self.places)
        able = [
            learner for learner in self.learners.values() if len(columns) <= learner.most_columns
        ]
        raws = context.map(
            lambda learner: learner.train(columns, split, None, context.poll).raw, able
        )
        constant, *errors = (
            loss.errors(raw) @ loss.weights for raw in (self._constant(split), *raws)
        )
        return float(1 - min(errors) / (constant or 1))
