"""The report's Kaplan-Meier curves, by the risk that was predicted for held-out rows."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from tamiz.data.targets.risk_sets import CoxLoss
from tamiz.data.targets.survival import Survival
from tamiz.reporting import style
from tamiz.reporting.figures import Section, picture
from tamiz.reporting.findings import Findings
from tamiz.utils.arrays import Floats, centred_ranks, spread_over

_GROUPS = ("Lowest third", "Middle third", "Highest third")
_MOST_STEPS = 400


def kaplan_meier(loss: CoxLoss) -> tuple[Floats, Floats]:
    """Time 0, each time of an event and the last time; and the share that survives each."""
    shares = np.cumprod(1 - loss.n_events / loss.at_risk(np.ones(len(loss.y))))
    times = np.concatenate([[0], np.unique(loss.y[loss.events]), [loss.y.max()]])
    return times, np.append(shares, shares[-1])


def survival_curves(found: Findings) -> Section | None:
    target, assessment = found.table.target, found.assessment
    if not isinstance(target, Survival) or assessment is None or not assessment.held_out:
        return None
    labels, weights, predictions = zip(*assessment.held_out, strict=True)
    loss = target.with_labels(np.concatenate(labels)).loss(np.concatenate(weights))
    # Each fold has its own model, whose risks compare only among its own rows.
    places = np.concatenate([centred_ranks(risks.T)[0] + 0.5 for risks in predictions])
    thirds = (len(_GROUPS) * places).astype(np.int64).clip(0, len(_GROUPS) - 1)
    groups = {
        name: loss.take(np.flatnonzero(thirds == at))
        for at, name in enumerate(_GROUPS)
        if (thirds == at).any()
    }
    section = Section("survival", "Survival by predicted risk")
    section.pictures.append(picture(
        "Kaplan-Meier curves",
        "Each row's risk comes from a selection and a model that did not see it.",
        partial(_draw, groups, target.parts()[0][0].name),
    ))  # fmt: skip
    section.facts = [(name, _in_words(group)) for name, group in groups.items()]
    return section


def _in_words(group: CoxLoss) -> str:
    times, shares = kaplan_meier(group)
    median = f"{times[np.argmax(shares <= 0.5)]:,.4g}" if shares[-1] <= 0.5 else "not reached"
    return f"{group.n_events.sum():,.0f} events in {group.weights.sum():,.0f} rows; median {median}"


def _draw(groups: dict[str, CoxLoss], time_name: object, ax: Axes) -> None:
    style.plain_axes(ax)
    entries = []
    for (name, group), colour in zip(groups.items(), style.CLASS_COLOURS, strict=False):
        times, shares = kaplan_meier(group)
        shown = np.union1d(spread_over(len(times), _MOST_STEPS), [0, len(times) - 1])
        dashes = ("-", "--", "-.")[_GROUPS.index(name)]
        [line] = ax.step(times[shown], shares[shown], dashes, where="post", color=colour)
        entries.append((line, name))
    ax.set_ylim(0, 1.02)
    ax.set_xlabel(style.label(time_name, 40), **style.AS_TYPED)
    ax.set_ylabel("Share with no event yet")
    style.legend(ax, entries)
