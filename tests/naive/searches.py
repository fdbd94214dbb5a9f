"""The searches as a textbook gives them. `J` scores an ascending tuple of columns.

Each returns the subsets that it moved to, in order.
"""

from itertools import combinations


def subsets(columns, sizes):
    return [subset for size in sizes for subset in combinations(columns, size)]


def best_move(J, p, subset, forward, count=1):
    movable = [j for j in range(p) if (j in subset) != forward]
    return max((tuple(sorted({*subset} ^ {*some})) for some in combinations(movable, count)), key=J)


def sequential(J, p, size, forward, step=1):
    path = [() if forward else tuple(range(p))]
    while len(path[-1]) != size:
        path.append(best_move(J, p, path[-1], forward, min(step, abs(size - len(path[-1])))))
    return path


def plus_minus(J, p, size, add, remove):
    forward = add > remove
    path = [() if forward else tuple(range(p))]
    while len(path[-1]) != size:
        for on in [True] * max(add, remove) + [False] * min(add, remove):
            path.append(best_move(J, p, path[-1], forward == on))
    return path


def floating(J, p, last_size, forward):
    """Pudil's search with Somol's correction, until it rests at `last_size`."""
    path = [() if forward else tuple(range(p))]
    best = {len(path[0]): path[0]}
    while len(path[-1]) != last_size:
        found = best_move(J, p, path[-1], forward)
        best[len(found)] = max(best.get(len(found), found), found, key=J)
        path.append(best[len(found)])
        while (len(path[-1]) if forward else p - len(path[-1])) > 1:
            back = best_move(J, p, path[-1], not forward)
            if J(back) <= J(best[len(back)]):
                break
            best[len(back)] = back
            path.append(back)
    return path


def best_first(J, p, direction, patience):
    """The subsets expanded, and the best one scored."""
    best = tuple(range(p)) if direction == "backward" else ()
    open_list, expanded, n_stale = {best}, [], 0
    while open_list and n_stale < patience:
        subset = max(open_list, key=J)
        expanded.append(subset)
        movable = [j for j in range(p) if direction in ("both", _way(j in subset))]
        children = [tuple(sorted({*subset} ^ {j})) for j in movable]
        open_list = (open_list | {*children}) - {*expanded}
        if children and J(max(children, key=J)) > J(best):
            best, n_stale = max(children, key=J), 0
        elif children:
            n_stale += 1
    return expanded, best


def _way(is_in):
    return "backward" if is_in else "forward"


def allowed(p, sizes, keep=(), feature_groups=(), costs=None, max_cost=None):
    """Every subset that keeps the limits."""
    return [
        subset
        for subset in subsets(range(p), sizes)
        if {*keep} <= {*subset}
        and all(len({j in subset for j in group}) == 1 for group in feature_groups)
        and (max_cost is None or sum(costs[j] for j in subset) <= max_cost)
    ]
