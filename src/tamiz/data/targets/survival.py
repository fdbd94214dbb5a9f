"""A time and an event, censored on the right."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from tamiz.data.standardise import standardise
from tamiz.data.targets.base import NAME_SEPARATOR, Part, Target
from tamiz.data.targets.cox_fit import fit_cox
from tamiz.data.targets.plain import as_seconds, make_target
from tamiz.data.targets.risk_sets import CoxLoss
from tamiz.utils.arrays import Array, Bools, Floats, Ints
from tamiz.utils.errors import InputError, counted, listing, unknown

_EVENT_WORDS = {"1", "true", "t", "yes", "y", "event", "dead", "death", "died", "deceased"}
_EVENT_WORDS |= {"failed", "failure", "relapse", "relapsed", "recurred", "progressed", "churned"}
_CENSORED_WORDS = {"0", "false", "f", "no", "n", "censored", "alive", "living", "survived"}
_CENSORED_WORDS |= {"active", "diseasefree"}
# In a column of such a name, a 1 or a yes probably means that there was no event.
_OPPOSITE_NAME = re.compile(r"(is.?)?(censored|alive|survived)", re.IGNORECASE)
# With fewer censored rows than this, folds and samples need not share them out.
_FEWEST_CENSORED = 10


@dataclass(frozen=True, eq=False)
class Survival(Target):
    """With Cox's partial likelihood and Harrell's C.

    The `values` are the times, and the `labels` a structured array of the event and the time, as
    scikit-survival takes it. The `weights` are the table's, on which the risk sets depend.
    """

    weights: Floats | None = None

    task, holds = "survival", "survival times"
    linear_model = "cox"
    is_censored = True

    @classmethod
    def of(cls, times: pd.Series, events: pd.Series, event_value: object = None) -> Self:
        """`event_value` marks an event. It is needed unless the two values say which is which."""
        time_name, event_name = str(times.name), str(events.name)
        if time_name == event_name:
            raise InputError(
                f"Column {time_name!r} cannot be both the time and the event. Name the time with "
                "`target`."
            )
        labels = np.empty(len(times), [(event_name, bool), (time_name, np.float64)])
        labels[time_name], labels[event_name] = _as_times(times), _as_events(events, event_value)
        name = NAME_SEPARATOR.join([time_name, event_name])
        return cls(labels[time_name].copy(), np.empty(0), labels, name)

    @cached_property
    def events(self) -> Bools:
        return np.ascontiguousarray(self.labels[self._fields[0]])

    @property
    def _fields(self) -> tuple[str, ...]:
        return tuple(self.labels.dtype.names or ())

    def take_responses(self, rows: Ints | slice) -> Floats:
        """The martingale residuals with no column. Their sum times a column is Cox's score."""
        return self._residuals[None, rows].copy()

    @cached_property
    def _residuals(self) -> Floats:
        count = len(self.values)
        loss = self.loss(np.ones(count) if self.weights is None else self.weights)
        return loss.martingale_residuals(np.zeros((1, count)))

    def working_responses(self, terms: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """One Newton step from Cox's fit to the terms.

        A row's events and its expected events both estimate its precision. By their mean, no early
        event gets a wild response.
        """
        loss, terms = self.loss(weights), np.array(terms, np.float64)
        standardise(terms, weights)
        raw = (fit_cox(terms, loss)[0] @ terms)[None]
        expected = loss.expected_events(raw)[None]
        precisions = (self.events + expected) / 2
        return raw + (self.events - expected) / np.where(precisions > 0, precisions, 1), precisions

    def loss(self, weights: Floats) -> CoxLoss:
        return CoxLoss(self.values, weights, self.events)

    @property
    def scoring(self) -> str:
        return "concordance"

    def score(self, predictions: Floats, test: Ints, weights: Floats, among: Ints | slice) -> float:
        return self.loss(weights).take(test).concordance(predictions[:, 0])

    def can_score(self, rows: Ints) -> bool:
        """Whether some row is known to have outlived another."""
        times, events = self.values[rows], self.events[rows]
        first = times[events].min(initial=np.inf)
        return bool(((times > first) | ((times == first) & ~events)).any())

    @property
    def cells(self) -> Floats:
        return np.array([self.values, self.events])

    @property
    def strata(self) -> Ints:
        return self.events.astype(np.int64) * (np.count_nonzero(~self.events) >= _FEWEST_CENSORED)

    @property
    def summary(self) -> str:
        return f"survival, {counted(int(self.events.sum()), 'event')}"

    def parts(self) -> list[Part]:
        event, time = (pd.Series(self.labels[name], name=name) for name in self._fields)
        return [(make_target(time, "regression"), None), (make_target(event), None)]

    def say_class(self, part: Target, code: int) -> str:
        return "the group with the event" if code else "the censored group"

    def weighted(self, weights: Floats | None) -> Self:
        return self if weights is self.weights else replace(self, weights=weights)

    def take(self, rows: Array) -> Self:
        return super().take(rows).weighted(None if self.weights is None else self.weights[rows])

    def with_labels(self, labels: Array) -> Self:
        return replace(self, values=labels[self._fields[1]], labels=labels, weights=None)

    def followed_by(self, y: Any) -> tuple[Target, Bools]:
        if not (isinstance(y, np.ndarray) and y.dtype.names):
            raise InputError("`y` must be a structured array of the event and the time here too.")
        more = survival_of_array(y).labels.astype(self.labels.dtype)
        return self.with_labels(np.concatenate([self.labels, more])), np.ones(len(y), bool)

    def constant_model(self) -> Any:
        return _EqualRisks()

    def why_unsuited(self, model: Any, task: str | None) -> str | None:
        if task is None:
            return None
        return (
            f"is for {task}, and the target is read as {self.holds}. Use `model='cox'`, or in "
            "Python a model of scikit-survival's"
        )

    def check_scoring(self, name: str) -> None:
        raise InputError(
            f"The scoring {name!r} is not for {self.holds}. Leave out `scoring`, for Harrell's C."
        )

    def check_varies(self) -> None:
        if not self.events.any():
            raise InputError(
                f"There are no events in {self._fields[0]!r}: every time is censored, so no column "
                "can tell anything. Check `event`."
            )
        if not self.can_score(np.arange(len(self.values))):
            raise InputError(
                f"No row outlives an event in {self._fields[1]!r}, so no column can tell anything. "
                "Check which column is the time."
            )


class _EqualRisks(BaseEstimator):  # type: ignore[misc]
    def fit(self, X: Any, y: Array, sample_weight: Floats | None = None) -> Self:
        return self

    def predict(self, X: Any) -> Floats:
        return np.zeros(len(X))


def survival_of_array(y: Array) -> Survival:
    """Of the event and the time, in either order. The time has more values, or else comes last."""
    names = y.dtype.names or ()
    if len(names) != 2:
        raise InputError(
            f"A survival target needs two fields, the event and the time, and `y` has "
            f"{len(names)}. For several targets, give a data frame."
        )
    columns = [pd.Series(y[name].ravel(), name=name).infer_objects() for name in names]
    events, times = sorted(columns, key=lambda cells: (cells.dtype.kind in "iufm", cells.nunique()))
    return Survival.of(times, events)


def _as_times(times: pd.Series) -> Floats:
    name = times.name
    if times.dtype.kind == "m":
        times = as_seconds(times)
    if times.dtype.kind not in "iuf":
        what = "dates" if times.dtype.kind == "M" else "labels"
        raise InputError(
            f"A survival time is the length of the follow-up, and {name!r} holds {what}. Name a "
            "column of numbers or durations as the `target`."
        )
    numbers = times.to_numpy(np.float64, na_value=np.nan)
    for is_bad, what in ((~np.isfinite(numbers), "missing or infinite"), (numbers < 0, "negative")):
        if is_bad.any():
            raise InputError(
                f"The survival time {name!r} has {int(is_bad.sum()):,} {what} value(s). Correct "
                "those rows, or drop them."
            )
    return np.asarray(numbers)


def _as_events(events: pd.Series, event_value: object) -> Bools:
    name = events.name
    if n_missing := int(events.isna().sum()):
        raise InputError(
            f"The event {name!r} has {n_missing:,} missing value(s). Correct those rows, or drop "
            "them."
        )
    codes, distinct = pd.factorize(events)
    words = [_word(value) for value in distinct]
    if event_value is not None:
        wanted = [_word(event_value)]
        wanted = wanted if wanted[0] in words else list(map(_word, str(event_value).split(",")))
        if absent := [word for word in wanted if word not in words]:
            raise unknown(f"value of the event {name!r}:", absent[0], words)
        return np.asarray(np.isin(words, wanted)[codes])
    # cBioPortal writes 1:DECEASED and 0:LIVING.
    stems = [word.partition(":")[0] for word in words]
    is_clear = len(stems) <= 2 and all(map(is_outcome_word, words))
    is_event = np.array([stem in _EVENT_WORDS for stem in stems], bool)
    if not is_clear or len(set(is_event)) < len(stems) or _OPPOSITE_NAME.fullmatch(str(name)):
        shown = sorted(words)
        raise InputError(
            f"Which value of {name!r} marks an event? It holds {listing(shown)}. Say so, as in "
            f"`event={f'{name}={shown[-1]}'!r}`. The other values are then censored."
        )
    return np.asarray(is_event[codes])


def is_outcome_word(label: str) -> bool:
    """Whether a label plainly says that the event happened, or that it did not."""
    return _word(label).partition(":")[0] in _EVENT_WORDS | _CENSORED_WORDS


def _word(value: object) -> str:
    """So that 1, 1.0 and ' 1' are one value, and so are 'Dead' and 'dead'."""
    text = (value.decode() if isinstance(value, bytes) else str(value)).strip().lower()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)
