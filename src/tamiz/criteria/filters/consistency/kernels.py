"""The compiled loops of `tamiz.criteria.filters.consistency.partitions`.

Work space comes in blank (`heads` all -1, `tally` and `majority` all 0) and is left so.
"""

import numpy as np

from tamiz.support.arrays import Array, Floats, Ints
from tamiz.support.kernels import kernel


@kernel
def split_groups(
    codes: Array,
    columns: Ints,
    classes: Ints,
    rows: Ints,
    starts: Ints,
    side: int,
    n_groups: int,
    heads: Ints,
    links: Ints,
) -> tuple[int, int]:
    """Within a group, each level's rows are chained from `heads` through `links`, then listed."""
    for column in columns:
        old, new, own = rows[side], rows[1 - side], codes[column]
        n_new = filled = 0
        for group in range(n_groups):
            first, last = starts[side, group], starts[side, group + 1]
            for place in range(first, last):
                links[place], heads[own[old[place]]] = heads[own[old[place]]], place
            for place in range(first, last):
                level, label = own[old[place]], classes[old[place]]
                link, end, mixed = heads[level], filled, False
                while link >= 0:
                    new[end] = old[link]
                    mixed |= classes[old[link]] != label
                    link, end = links[link], end + 1
                heads[level] = -1
                if mixed:
                    n_new, filled = n_new + 1, end
                    starts[1 - side, n_new] = end
        side, n_groups = 1 - side, n_new
    return side, n_groups


@kernel
def weigh_majorities(
    codes: Array,
    columns: Ints,
    rows: Ints,
    starts: Ints,
    classes: Ints,
    weights: Floats,
    tally: Floats,
    majority: Floats,
    errors: Floats,
) -> None:
    """The errors after a split by each column. `classes` and `weights` go with `rows`."""
    for k in range(len(columns)):
        own, wrong = codes[columns[k]], 0.0
        for group in range(len(starts) - 1):
            size = right = 0.0
            for place in range(starts[group], starts[group + 1]):
                level, label = own[rows[place]], classes[place]
                tally[level, label] += weights[place]
                majority[level] = max(majority[level], tally[level, label])
                size += weights[place]
            for place in range(starts[group], starts[group + 1]):
                level = own[rows[place]]
                right += majority[level]
                majority[level] = tally[level, classes[place]] = 0.0
            wrong += size - right
        errors[k] = wrong


@kernel
def weigh_stored(
    levels: Array,
    rows: Array,
    ends: Array,
    group_of: Ints,
    totals: Floats,
    classes: Ints,
    weights: Floats,
    tally: Floats,
    majority: Floats,
    saved: Floats,
) -> None:
    """The errors that a split by each sparse column saves, in the groups that its entries touch.

    `group_of` is -1 for a row that is left out. `totals` is each group's weight in each class.
    Level 0 is never stored, so its row of `tally` adds up what leaves it.
    """
    heads, links = np.full(len(totals), -1), np.empty(len(rows), np.int64)
    for k in range(len(saved)):
        for entry in range(ends[k], ends[k + 1]):
            group = group_of[rows[entry]]
            if group >= 0:
                links[entry], heads[group] = heads[group], entry
        for entry in range(ends[k], ends[k + 1]):
            group = group_of[rows[entry]]
            if group < 0 or heads[group] < 0:
                continue
            link = heads[group]
            while link >= 0:
                level, label = levels[link], classes[rows[link]]
                tally[level, label] += weights[rows[link]]
                tally[0, label] += weights[rows[link]]
                majority[level] = max(majority[level], tally[level, label])
                link = links[link]
            before = after = 0.0
            for label in range(totals.shape[1]):
                before = max(before, totals[group, label])
                after = max(after, totals[group, label] - tally[0, label])
                tally[0, label] = 0.0
            link, heads[group] = heads[group], -1
            while link >= 0:
                after += majority[levels[link]]
                majority[levels[link]] = tally[levels[link], classes[rows[link]]] = 0.0
                link = links[link]
            saved[k] += after - before
