"""Several targets at once: labels, numbers or both, of which some cells may be missing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags

from tamiz.data.frames import is_frame, to_pandas
from tamiz.data.standardise import standardise
from tamiz.data.targets.base import NAME_SEPARATOR, Part, Target, Task
from tamiz.data.targets.losses import Loss
from tamiz.data.targets.plain import as_quantity, make_target
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import InputError, listing, warn


@dataclass(frozen=True, eq=False)
class JointLoss(Loss):
    """The sum of some losses, each over twice its constant's. Their outputs follow each other.

    `y` says which cells are known, rows by targets, and a member gives the others no weight.
    `scales` are the members' factors. An output times its member's unit is the member's own, so
    that the loss curves alike along all outputs at even odds. One penalty then suits them all, and
    shrinks a rare label's log odds as much as a common one's.
    """

    members: tuple[Loss, ...]
    spans: tuple[slice, ...]
    scales: Floats
    units: Floats
    error_scales: Floats

    regression = "multi-output regression"
    has_dispersion = True

    @staticmethod
    def of(members: list[Loss], is_known: Bools, weights: Floats) -> "JointLoss":
        """`is_known` is targets by rows."""
        factors, widths = np.zeros((3, len(members))), []
        for at, member in enumerate(members):
            constant = member.repeated(member.constant())
            widths.append(len(constant))
            factors[1, at] = 1
            if np.ptp(member.y[is_known[at]] * 1.0) if is_known[at].any() else False:
                shares = member.weights / weights.sum()
                scale = 1 / (2 * member.by_row(constant) @ shares)
                curvature = scale * member.derivatives(0 * constant)[1].mean() / weights.mean()
                factors[:, at] = scale, curvature**-0.5, 1 / (member.errors(constant) @ shares)
        ends = np.cumsum(widths).tolist()
        spans = tuple(slice(end - width, end) for end, width in zip(ends, widths, strict=True))
        is_quadratic = is_known.all() and all(member.is_quadratic for member in members)
        kind = _JointSquares if is_quadratic else JointLoss
        return kind(is_known.T, weights, tuple(members), spans, *factors)

    def take(self, rows: Ints) -> Self:
        members = tuple(member.take(rows) for member in self.members)
        return replace(super().take(rows), members=members)

    def _each(self, raw: Floats) -> Iterator[tuple[Loss, Floats]]:
        """Each member, with its own raw predictions."""
        for member, span, unit in zip(self.members, self.spans, self.units, strict=True):
            yield member, raw[span] * unit

    def constant(self) -> Floats:
        return np.concatenate([
            (member if member.weights.any() else replace(member, weights=self.weights)).constant()
            / unit
            for member, unit in zip(self.members, self.units, strict=True)
        ])  # fmt: skip

    def by_row(self, raw: Floats) -> Floats:
        losses = np.array([member.by_row(outputs) for member, outputs in self._each(raw)])
        return np.asarray(self.scales @ (losses * self.y.T))

    def differentiate(self, raw: Floats, gradients: Array, hessians: Array) -> None:
        for at, (member, outputs) in enumerate(self._each(raw)):
            span, scale, unit = self.spans[at], self.scales[at], self.units[at]
            member.differentiate(outputs, gradients[span], hessians[span])
            gradients[span] *= scale * unit
            hessians[span] *= scale * unit**2

    def predictions(self, raw: Floats) -> Floats:
        """One for each output, so of two classes only the second's probability."""
        return np.hstack([
            member.predictions(outputs)[:, -len(outputs) :] for member, outputs in self._each(raw)
        ])  # fmt: skip

    def raw_of(self, predictions: Floats) -> Floats:
        return np.vstack([
            member.raw_of(member.completed(predictions[:, span])) / unit
            for member, span, unit in zip(self.members, self.spans, self.units, strict=True)
        ])  # fmt: skip

    def errors(self, raw: Floats) -> Floats:
        return np.asarray(self.errors_by_target(raw).mean(axis=0))

    def errors_by_target(self, raw: Floats) -> Floats:
        errors = np.array([member.errors(outputs) for member, outputs in self._each(raw)])
        return np.asarray(self.error_scales[:, None] * errors * self.y.T)


class _JointSquares(JointLoss):
    is_quadratic = True


@dataclass(frozen=True, eq=False)
class Several(Target):
    """Each counts alike, whatever its units. The score is the mean of their R2 or ROC AUC.

    `labels` are rows by targets: numbers, or the codes of classes, and NaN where missing. The
    `members` repeat known values in those cells, which get no weight. `values` are the first's.
    """

    members: tuple[Target, ...] = field(kw_only=True)

    task, holds = "multi-output", "several targets"

    @classmethod
    def of(cls, frame: pd.DataFrame, task: Task | None, leaning: Task | None) -> Self:
        """A target that never varies is left out, with a warning."""
        names = [str(name) for name in frame.columns]
        if repeated := listing({name for name in names if names.count(name) > 1}):
            raise InputError(f"`y` repeats the target {repeated}. Give each target once.")
        is_idle = (frame.nunique() < 2).to_numpy()
        if is_idle.all():
            raise InputError("No target in `y` has two values, so no column can tell anything.")
        if idle := listing(frame.columns[is_idle]):
            warn(f"The target {idle} has only one value, or none, so it is left out.")
        is_known, members = frame.notna().to_numpy()[:, ~is_idle], []
        for known, at in zip(is_known.T, np.flatnonzero(~is_idle), strict=True):
            donors = np.cumsum(known) - 1
            donors[~known] = np.resize(np.arange(known.sum()), np.count_nonzero(~known))
            column = frame.iloc[:, at][known].rename(names[at])
            has_two = column.nunique() == 2  # a regressor's predictions order two classes too
            member = make_target(column, task, None if has_two else leaning)
            member = as_quantity(member.labels, member.name) if _has_gaps(member) else member
            members.append(member.take(donors))
        return cls._joining(members, is_known, NAME_SEPARATOR.join(names))

    @classmethod
    def _joining(cls, members: list[Target], is_known: Bools, name: str | None) -> Self:
        members = [
            member.for_scoring("r2") if not member.n_classes else member for member in members
        ]
        labels = np.column_stack([member.values for member in members])
        labels = labels if is_known.all() else np.where(is_known, labels, np.nan)
        return cls(members[0].values, np.empty(0), labels, name, members=tuple(members))

    @cached_property
    def _is_known(self) -> Bools:
        """Targets by rows."""
        return np.ascontiguousarray(~np.isnan(self.labels.T))

    def take_responses(self, rows: Ints | slice) -> Floats:
        """The members', standardised, and at their mean where missing."""
        return self._responses[:, rows].copy()

    @cached_property
    def _responses(self) -> Floats:
        blocks = []
        for member, known in zip(self.members, self._is_known, strict=True):
            responses = member.responses * known
            if known.any():
                standardise(responses, known * 1.0)
            blocks.append(responses * known)
        return np.vstack(blocks)

    def working_responses(self, terms: Floats, weights: Floats) -> tuple[Floats, Floats | None]:
        if self._is_known.all():
            return self.responses, None
        widths = [len(member.response_freedom) for member in self.members]
        return self.responses, self._is_known.repeat(widths, axis=0).astype(np.float64)

    @property
    def response_freedom(self) -> Floats:
        return np.concatenate([member.response_freedom for member in self.members])

    @property
    def response_labels(self) -> list[Any]:
        return [
            member.name if label is None else f"{member.name}={label}"
            for member in self.members
            for label in member.response_labels[-len(member.response_freedom) :] or [None]
        ]

    def loss(self, weights: Floats) -> JointLoss:
        pairs = zip(self.members, self._is_known, strict=True)
        members = [member.loss(weights * (known | ~known.any())) for member, known in pairs]
        return JointLoss.of(members, self._is_known, weights)

    @property
    def scoring(self) -> str:
        names = {member.scoring.removesuffix("_ovr") for member in self.members}
        return f"mean_{names.pop() if len(names) == 1 else 'score'}"

    def score(self, predictions: Floats, test: Ints, weights: Floats, among: Ints | slice) -> float:
        scores = np.array(list(self._scores(predictions, test, weights, among)))
        return np.nan if np.isnan(scores).all() else float(np.nanmean(scores))

    def scores_beside(
        self, predictions: Floats, test: Ints, weights: Floats, among: Ints | slice
    ) -> dict[str, float]:
        names = (f"{'ROC AUC' if part.n_classes else 'R2'} of {part.name}" for part in self.members)
        return dict(zip(names, self._scores(predictions, test, weights, among), strict=True))

    def _scores(
        self, predictions: Floats, test: Ints, weights: Floats, among: Ints | slice
    ) -> Iterator[float]:
        among, start = np.arange(len(weights))[among], 0
        for member, known in zip(self.members, self._is_known, strict=True):
            width = len(member.response_freedom)
            outputs, start = predictions[known[test], start : start + width], start + width
            rows, reference = test[known[test]], among[known[among]]
            if len(rows) and len(reference):
                yield member.score(
                    member.loss(weights).completed(outputs), rows, weights, reference
                )
            else:
                yield np.nan

    def can_score(self, rows: Ints) -> bool:
        labels = self.labels[rows]
        return bool(len(rows) and (np.fmin.reduce(labels) < np.fmax.reduce(labels)).any())

    @property
    def cells(self) -> Floats:
        return np.asarray(self.labels.T, np.float64)

    @property
    def summary(self) -> str:
        n_classes = sum(member.is_classification for member in self.members)
        counts = {"of classes": n_classes, "of numbers": len(self.members) - n_classes}
        kinds = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
        return f"several targets: {kinds}"

    def parts(self) -> list[Part]:
        return [
            (member, None) if known.all() else (member.take(known), np.flatnonzero(known))
            for member, known in zip(self.members, self._is_known, strict=True)
        ]

    def take(self, rows: Array) -> Self:
        members = [member.take(rows) for member in self.members]
        return self._joining(members, self._is_known.T[rows], self.name)

    def followed_by(self, y: Any) -> tuple[Target, Bools]:
        """A cell of a new class counts as missing."""
        frame, names = as_target_frame(y), [member.name for member in self.members]
        if frame is None or (absent := listing(set(names) - set(map(str, frame.columns)))):
            raise InputError(f"`y` lacks the target {listing(names) if frame is None else absent}.")
        frame, count = frame.rename(columns=str), len(self.labels)
        members, is_known = [], frame[names].notna().to_numpy().copy()
        for member, known in zip(self.members, is_known.T, strict=True):
            if known.any():
                member, known[known.copy()] = member.followed_by(frame[member.name][known])
            donors = np.where(known, count + np.cumsum(known) - 1, 0)
            members.append(member.take(np.append(np.arange(count), donors)))
        joined = self._joining(members, np.vstack([self._is_known.T, is_known]), self.name)
        return joined, np.ones(len(frame), bool)

    def with_quantities(self, is_quantity: Callable[[Target], bool]) -> Self:
        members = [
            as_quantity(part.labels, part.name) if is_quantity(part) else part
            for part in self.members
        ]
        return self._joining(members, self._is_known.T, self.name)

    def with_labels(self, labels: Array) -> Self:
        members = [
            replace(member, values=column.astype(member.values.dtype), labels=column)
            for member, column in zip(self.members, labels.T, strict=True)
        ]
        return self._joining(members, np.ones(labels.shape, bool), self.name)

    def predictions_of(self, model: Any, X: Any) -> Floats:
        shares = model.predict_proba(X) if hasattr(model, "predict_proba") else None
        if shares is not None and not isinstance(shares, list):  # one column for each label
            return np.asarray(shares, np.float64)
        guesses = np.asarray(model.predict(X), np.float64).T if shares is None else ()
        blocks = []
        for at, member in enumerate(self.members):
            codes = np.arange(member.n_classes)[-len(member.response_freedom) :]
            if shares is not None:
                blocks.append(shares[at] @ (model.classes_[at][:, None] == codes))
            else:
                guess = guesses[at][:, None]
                blocks.append(guess == codes if len(codes) > 1 else guess)
        return np.hstack(blocks, dtype=np.float64)

    @property
    def model_task(self) -> str:
        are_classes = all(member.is_classification for member in self.members)
        return "classification" if are_classes else "regression"

    def why_unsuited(self, model: Any, task: str | None) -> str | None:
        default = "Leave out `model`, since the default method takes that"
        if not self._is_known.all():
            return f"cannot train on missing cells of the targets. {default}"
        for member in self.members:
            is_regressed = task == "regression" and member.n_classes > 2
            if is_regressed or (task == "classification" and not member.is_classification):
                return f"is for {task}, and {member.name!r} is read as {member.holds}. {default}"
        last = model.steps[-1][1] if hasattr(model, "steps") else model
        if task is not None and type(last).__module__.startswith("sklearn."):
            tags = get_tags(last)
            takes_labels = tags.classifier_tags and tags.classifier_tags.multi_label
            is_wrapper = hasattr(
                last, "estimator"
            )  # whose tags do not say what the inner one takes
            if not (tags.target_tags.multi_output or takes_labels or is_wrapper):
                kind = "Regressor" if task == "regression" else "Classifier"
                return f"takes one target. Put it in scikit-learn's MultiOutput{kind}"
        return None

    def check_scoring(self, name: str) -> None:
        """scikit-learn's metrics say themselves whether they take several targets."""

    def for_scoring(self, scoring: str) -> Target:
        has_classes = any(member.is_classification for member in self.members)
        if scoring != self.scoring and (has_classes or not self._is_known.all()):
            raise InputError(
                f"The default models take the scoring {scoring!r} for several targets only if all "
                "are numbers and none is missing. Leave out `scoring`, or give a `model`."
            )
        return self

    def check_varies(self) -> None:
        if not self.can_score(np.arange(len(self.labels))):
            raise InputError("No target in `y` has two values, so no column can tell anything.")


def _has_gaps(target: Target) -> bool:
    """Whether it is whole numbers that do not run like codes, such as the counts 0, 1, 3 and 5."""
    if not target.may_be_quantity or target.n_classes <= 2:
        return False
    return bool(np.ptp(np.diff(target.classes.astype(np.float64))))


def as_target_frame(y: Any) -> pd.DataFrame | None:
    """None for one target."""
    if is_frame(y):
        return to_pandas(y) if y.shape[1] > 1 else None
    if sparse.issparse(y):
        y = y.toarray()
    elif isinstance(y, list | tuple):
        y = np.array(y, object)
    if getattr(y, "ndim", 1) != 2 or y.shape[1] < 2:
        return None
    return pd.DataFrame(np.asarray(y)).infer_objects().add_prefix("y")
