"""The compiled tree walker, for exhaustive search and for branch and bound.

A node has some units in, and some free, in an order. Its child ``i`` keeps the units after ``i``
free. In branch and bound, that child takes the units before ``i`` and drops ``i``; the order is by
falling loss, so the largest subtrees have the lowest bounds. In enumeration it drops those before
``i`` and takes ``i``. Either way no subset is met twice, and what is left of a node is a task.

A node has two sides. *Backward*: the inverse for all of its units, which gives the bounds.
*Forward*: the Schur complement given the units that are in, which scores every subset of up to two
more units directly, so the thin and costly foot of the tree is never walked. On both sides a child
differs from its parent by a few Cholesky pivots. Its matrix is formed only if a child of its own
needs it.

Everything is in one file because a cached kernel may only call kernels beside it.
"""

import math
from typing import Any

from numpy import uint64

from tamiz.searches.tree import (
    BACKWARD,
    BOUND,
    FORWARD,
    FREE,
    HIGH,
    IN,
    LOW,
    OUT,
    ROUNDING,
    Path,
    Tasks,
    Tree,
)
from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.jit import kernel

# Nothing here allocates, and counting references to array views would cost more than the sums.
_lean = kernel(_nrt=False, fastmath={"contract"})
_inner = kernel(_nrt=False, fastmath={"contract"}, no_cpython_wrapper=True, no_cfunc_wrapper=True)

N_TASKS, N_FOUND, N_EVALUATED, IS_SHORT = 0, 1, 2, 3
_ENOUGH_FOUND = 256
_MOST_SWEPT = 20_000


@_lean
def walk(
    tree: Tree, path: Path, tasks: Tasks, found: Tasks, needed: Floats, counts: Ints,
    most_work: int, most_evaluations: int,
) -> None:  # fmt: skip
    """Work on the last tasks of a stack for a while, and leave on it what remains.

    `needed` is the merit that a subset of each size must reach. Those that may do so, given the
    rounding error, go to `found`, and raise it. `counts` is indexed by the constants above.
    """
    frames, bounded = path.frames, tree.bounded
    depth, work, margin, magnitude = -1, 0, 0.0, 0.0
    for term in range(len(tree.determinant)):
        magnitude += abs(tree.determinant[term])
    is_plain = len(tree.matrices) == 1 and not magnitude and tree.cost_limit == math.inf
    sweeps = is_plain and tree.all_single and not bounded
    while True:
        is_full = counts[N_TASKS] + len(frames) + 2 > len(tasks.limits)
        if depth != 0 and (work > most_work or is_full or counts[N_FOUND] > _ENOUGH_FOUND):
            break
        if depth < 0:
            if counts[N_TASKS] == 0:
                break
            counts[N_TASKS] -= 1
            margin = _open_task(tree, path, tasks, counts[N_TASKS], magnitude)
            depth, work = 0, work + len(tree.factors) ** 2 * len(tree.matrices) // 4
        node, child = frames[depth], frames[depth + 1]
        units, offsets = path.units[depth], path.offsets[depth]
        if not _next_child(
            node, child, depth == 0, bounded, units, offsets, path.losses[depth], tree.sizes,
            tree.costs, tree.cost_limit, margin,
        ):  # fmt: skip
            depth = depth - 1 if depth > 1 else -1
            continue
        work += 8
        _trim(child, needed, tree.shift, tree.factors)
        if child.low > child.high or child.cost > tree.cost_limit:
            continue
        if bounded and child.low == child.top_size:
            if child.top_cost <= tree.cost_limit:
                _report(
                    tree, path, found, needed, counts, depth, -2, -1, child.top_value, margin,
                    child.top_size, child.top_width,
                )  # fmt: skip
            continue
        n_free = offsets[node.count] - offsets[node.start]
        if child.low < child.size + 2 * tree.least_size + tree.all_single:
            work += n_free * len(tree.matrices) * (n_free if child.high > child.size + 1 else 4)
            _scan(tree, path, found, needed, counts, depth, most_evaluations, magnitude)
            _trim(child, needed, tree.shift, tree.factors)
            if child.low > child.high:
                continue
        if sweeps and child.low == child.high:
            most = min(_MOST_SWEPT, most_evaluations - counts[N_EVALUATED])
            n_swept = _sweep(tree, path, depth, needed, most)
            if n_swept:
                counts[N_EVALUATED] += n_swept
                work += 10 * n_swept
                continue
        if bounded and counts[N_EVALUATED] + child.count > most_evaluations:
            counts[IS_SHORT] = 1
        # Far below its task's value, a node would be judged within that larger value's error.
        scale = abs(child.top_value) + magnitude
        is_blurred = bounded and margin > 1e-5 * scale and frames[0].top_value > 1e3 * scale
        if counts[IS_SHORT] or is_blurred or depth + 2 == len(frames):
            _push(path, tasks, counts, depth, node.first, node.last, node.start, child)
            if counts[IS_SHORT]:
                break
            continue
        work += n_free * len(tree.matrices) * (n_free // 2 + 8)
        counts[N_EVALUATED] += child.count if bounded else 0
        _open_child(tree, path, depth)
        depth += 1
    for level in range(1, depth + 1):
        node = frames[level]
        if node.child < node.count + bounded:
            _push(path, tasks, counts, level, 0, node.child if bounded else 0, node.child, node)


# The tree


@_inner
def _open_task(tree: Tree, path: Path, tasks: Tasks, task: int, magnitude: float) -> float:
    """Make the frame whose only child is the task, afresh. Returns the error of its bounds."""
    root, units, offsets, sources = path.frames[0], path.units[0], path.offsets[0], path.sources[0]
    count = width = size = 0
    cost = 0.0
    for status in range(IN, OUT, -1):
        root.child, root.passed_size, root.passed_cost = count, size, cost
        for unit in range(len(tree.sizes)):
            if tasks.status[task, unit] == status:
                units[count], offsets[count] = unit, width
                count, size, cost = count + 1, size + tree.sizes[unit], cost + tree.costs[unit]
                for coefficient in range(tree.starts[unit], tree.starts[unit + 1]):
                    sources[width] = coefficient
                    width += 1
    offsets[count], sources[width] = width, tree.starts[-1]
    root.count, root.top_size, root.top_cost, root.top_width = count, size, cost, width
    root.low, root.high = int(tasks.limits[task, LOW]), int(tasks.limits[task, HIGH])
    root.bound, root.has_forward, root.has_backward = tasks.limits[task, BOUND], 1, 1
    square, rows, totals = path.squares[FORWARD, 0], path.rows[FORWARD, 0], path.totals[FORWARD, 0]
    root.n_forward_rows = root.n_backward_rows = 0
    _form(tree.matrices, rows, root.n_forward_rows, sources, width, square, path.scratch[0])
    if not tree.bounded:
        return 0.0
    _pivot(
        square,
        rows,
        totals,
        offsets[0],
        offsets[0],
        width,
        width,
        tree.quadratic,
        tree.determinant,
        1.0,
    )
    root.n_forward_rows, root.top_value = width, totals[width]
    error = 0.0
    for term in range(len(square)):
        inverse = path.squares[BACKWARD, 0, term]
        _invert(rows[term], width, inverse)
        spread = 0.0
        for at in range(width):
            spread += math.sqrt(inverse[at, at] * square[term, at, at])
        error = max(error, ROUNDING * spread**2)
    return float(error * (abs(root.top_value) + magnitude))


@_inner
def _next_child(
    node: Any, child: Any, is_root: bool, bounded: bool, units: Ints, offsets: Ints,
    losses: Floats, sizes: Ints, costs: Floats, cost_limit: float, margin: float,
) -> bool:  # fmt: skip
    """Describe the node's next child, or tell that no later one can keep the limits."""
    at = node.child
    if at > node.count or (at == node.count and not (bounded or is_root)):
        return False
    child.top_size, child.top_cost = node.top_size, node.top_cost
    child.top_width, child.top_value = node.top_width, node.top_value
    if bounded or is_root:
        node.first, node.last, node.start = 0, at, at
        child.size, child.cost = node.size + node.passed_size, node.cost + node.passed_cost
        if child.size > node.high or child.cost > cost_limit:
            return False
    if at < node.count and not is_root:
        size, cost = sizes[units[at]], costs[units[at]]
        if bounded:
            child.top_size, child.top_cost = node.top_size - size, node.top_cost - cost
            child.top_width -= offsets[at + 1] - offsets[at]
            child.top_value -= losses[at]
        else:
            node.first, node.last, node.n_forward_rows = at, at + 1, 0
            child.size, child.cost = node.size + size, node.cost + cost
            child.top_size -= node.passed_size
            if child.top_size < node.low:
                return False
        node.start = at + 1
        node.passed_size += size
        node.passed_cost += cost
    node.child = node.count + 1 if is_root else at + 1
    child.count = node.count - node.start
    child.width = node.width + offsets[node.last] - offsets[node.first]
    child.low, child.high = max(node.low, child.size), min(node.high, child.top_size)
    child.bound = min(node.bound, child.top_value + margin) if bounded else node.bound
    return True


@_inner
def _trim(node: Any, needed: Floats, shift: float, factors: Floats) -> None:
    """Give up the sizes, at both ends, at which the node's bound cannot win."""
    gain, extra = node.bound - shift, node.width - node.size
    while node.high >= node.low and gain * factors[node.high + extra] < needed[node.high]:
        node.high -= 1
    while node.low < node.high and gain * factors[node.low + extra] < needed[node.low]:
        node.low += 1


@_inner
def _open_child(tree: Tree, path: Path, depth: int) -> None:
    """Put the current child's units in order, as the next frame."""
    node, child = path.frames[depth], path.frames[depth + 1]
    units, offsets, order = path.units[depth], path.offsets[depth], path.order
    losses, keys = path.scratch[0], path.scratch[1]
    left = tree.cost_limit - child.cost
    if left < math.inf:
        child.high = min(
            child.high,
            child.size + _most_affordable(tree, order, units[node.start : node.count], left),
        )
    if tree.bounded:
        square, rows = path.squares[BACKWARD, depth], path.rows[BACKWARD, depth]
        width = offsets[node.count]
        if not node.has_backward:
            _form(
                path.squares[BACKWARD, depth - 1], path.rows[BACKWARD, depth - 1],
                path.frames[depth - 1].n_backward_rows, path.sources[depth], width, square, losses,
            )  # fmt: skip
            node.has_backward = 1
        dropped, kept = offsets[node.last], offsets[node.start]
        totals = path.totals[BACKWARD, depth]
        _pivot(
            square,
            rows,
            totals,
            dropped,
            dropped,
            kept,
            width,
            tree.quadratic,
            tree.determinant,
            -1.0,
        )
        node.n_backward_rows = kept - dropped
        _effects(
            square, rows, kept - dropped, offsets[node.start : node.count + 1], tree.quadratic,
            tree.determinant, -1.0, path.diagonals, path.residuals, path.scratch,
        )  # fmt: skip
    for at in range(child.count):
        # A unit that costs too much must go, so it comes first.
        key = math.inf if tree.costs[units[node.start + at]] > left else losses[at]
        place = at
        while tree.bounded and place > 0 and keys[place - 1] < key:
            keys[place], order[place] = keys[place - 1], order[place - 1]
            place -= 1
        keys[place], order[place] = key, at
    own_units, own_offsets = path.units[depth + 1], path.offsets[depth + 1]
    sources, width = path.sources[depth + 1], 0
    for place in range(child.count):
        at = node.start + order[place]
        own_units[place], own_offsets[place] = units[at], width
        path.losses[depth + 1, place] = losses[order[place]]
        for coefficient in range(offsets[at], offsets[at + 1]):
            sources[width] = coefficient
            width += 1
    own_offsets[child.count], sources[width] = width, offsets[node.count]
    child.child = child.passed_size = child.n_forward_rows = 0
    child.has_forward = child.has_backward = 0
    child.passed_cost = 0.0


@_inner
def _most_affordable(tree: Tree, is_free: Ints, free: Ints, left: float) -> int:
    """No fewer columns than the free units can add for the money that is left."""
    for unit in range(len(is_free)):
        is_free[unit] = 0
    for unit in free:
        is_free[unit] = 1
    count = 0
    for unit in tree.by_price:
        if is_free[unit]:
            if tree.costs[unit] > left:
                return count + int(tree.sizes[unit] * left / tree.costs[unit])
            count, left = count + tree.sizes[unit], left - tree.costs[unit]
    return count


@_inner
def _scan(
    tree: Tree, path: Path, found: Tasks, needed: Floats, counts: Ints, depth: int,
    most_evaluations: int, magnitude: float,
) -> None:  # fmt: skip
    """Score the child's subsets with no, one or two more units, and raise its lowest size."""
    node, child = path.frames[depth], path.frames[depth + 1]
    value = _reach_forward(tree, path, depth)
    units, offsets = path.units[depth], path.offsets[depth]
    square, rows, gains = path.squares[FORWARD, depth], path.rows[FORWARD, depth], path.scratch[0]
    n_pivots, count, shift = offsets[node.last] - offsets[node.first], child.count, tree.shift
    last_size = min(child.size + 2 * tree.least_size - 1, child.high)
    if last_size > child.size:
        _effects(
            square, rows, n_pivots, offsets[node.start : node.count + 1], tree.quadratic,
            tree.determinant, 1.0, path.diagonals, path.residuals, path.scratch,
        )  # fmt: skip
    if child.low <= last_size:
        if counts[N_EVALUATED] + 1 + (count if last_size > child.size else 0) > most_evaluations:
            counts[IS_SHORT] = 1
            return
        for at in range(-1, count if last_size > child.size else 0):
            size, width, cost, total, unit = child.size, child.width, child.cost, value, -1
            if at >= 0:
                unit = units[node.start + at]
                size, cost, total = (
                    size + tree.sizes[unit],
                    cost + tree.costs[unit],
                    value + gains[at],
                )
                width += offsets[node.start + at + 1] - offsets[node.start + at]
            if child.low <= size <= last_size and cost <= tree.cost_limit:
                counts[N_EVALUATED] += 1
                error = tree.error * (abs(total) + magnitude)
                if (total + error - shift) * tree.factors[width] >= needed[size]:
                    _report(
                        tree,
                        path,
                        found,
                        needed,
                        counts,
                        depth,
                        unit,
                        -1,
                        total,
                        error,
                        size,
                        width,
                    )
        child.low = last_size + 1
    size, width, n_pairs = child.size + 2, child.width + 2, count * (count - 1) // 2
    if not tree.all_single or size > child.high or counts[N_EVALUATED] + n_pairs > most_evaluations:
        return
    first, later, n_refused = offsets[node.start], path.scratch[1], 0
    for one in range(count - 1):
        most = _gains_after(
            square, rows, n_pivots, first + one, first + count, tree.quadratic, tree.determinant,
            path.diagonals, path.residuals, later, path.scratch[2],
        )  # fmt: skip
        base = value + gains[one]
        error = tree.error * (abs(base + most) + magnitude)
        may_win = (base + most + error - shift) * tree.factors[width] >= needed[size]
        if not may_win and tree.cost_limit == math.inf:
            continue
        if counts[N_FOUND] + count > len(found.limits):
            return  # too many ties to hold: the child's own children take them in parts
        unit = units[node.start + one]
        for two in range(one + 1, count):
            other, total = units[node.start + two], base + later[two - one - 1]
            if child.cost + tree.costs[unit] + tree.costs[other] > tree.cost_limit:
                n_refused += 1
            elif may_win and (total + error - shift) * tree.factors[width] >= needed[size]:
                _report(
                    tree, path, found, needed, counts, depth, unit, other, total, error, size, width
                )
    counts[N_EVALUATED] += n_pairs - n_refused
    child.low = size + 1


@_inner
def _sweep(tree: Tree, path: Path, depth: int, needed: Floats, most: int) -> int:
    """The number of the child's subsets, if they are at most `most` and none may win; else 0.

    Winners are rare, so an enumeration of single coefficients first tries a small subtree with no
    bookkeeping but the highest value.
    """
    node, child = path.frames[depth], path.frames[depth + 1]
    n_more, count = child.low - child.size, 1
    for step in range(min(n_more, child.count - n_more)):
        count = count * (child.count - step) // (step + 1)
        if count > most:
            return 0
    if n_more < 3 or count > most or depth + n_more > len(path.units):
        return 0
    value, offsets = _reach_forward(tree, path, depth), path.offsets[depth]
    sources, first = path.sources[depth + 1], offsets[node.start]
    for at in range(child.count + 1):
        sources[at] = first + at
    squares = path.squares[FORWARD]
    _form(
        squares[depth], path.rows[FORWARD, depth], offsets[node.last] - offsets[node.first],
        sources, child.count, squares[depth + 1], path.scratch[0],
    )  # fmt: skip
    gain = _most_gain(squares[depth + 1 :], child.count, n_more, path.order, path.scratch[0])
    value += tree.quadratic[0] * gain
    value += tree.error * abs(value)
    merit = (value - tree.shift) * tree.factors[child.width + n_more]
    return count if merit < needed[child.low] else 0


@_inner
def _reach_forward(tree: Tree, path: Path, depth: int) -> float:
    """Bring the forward side down to the current child, and return the value of its units in."""
    top, value = depth, 0.0
    while not path.frames[top].has_forward:
        top -= 1
    for level in range(top, depth + 1):
        node, offsets = path.frames[level], path.offsets[level]
        square, width = path.squares[FORWARD, level], offsets[node.count]
        if level > top:
            parent, above = path.frames[level - 1], path.offsets[level - 1]
            _form(
                path.squares[FORWARD, level - 1], path.rows[FORWARD, level - 1],
                above[parent.last] - above[parent.first], path.sources[level], width, square,
                path.scratch[0],
            )  # fmt: skip
            node.has_forward, node.value = 1, value
        first, last, totals = offsets[node.first], offsets[node.last], path.totals[FORWARD, level]
        _pivot(
            square, path.rows[FORWARD, level], totals, first, first + node.n_forward_rows, last,
            width, tree.quadratic, tree.determinant, 1.0,
        )  # fmt: skip
        node.n_forward_rows = max(node.n_forward_rows, last - first)
        value = node.value + totals[last - first]
    return value


@_inner
def _report(
    tree: Tree, path: Path, found: Tasks, needed: Floats, counts: Ints, depth: int, one: int,
    two: int, value: float, error: float, size: int, width: int,
) -> None:  # fmt: skip
    """The child with up to two more units (-1 for none), or with all (-2), may be a winner."""
    most, least = value + error - tree.shift, value - error - tree.shift
    if most * tree.factors[width] < needed[size]:
        return
    node, row = path.frames[depth], counts[N_FOUND]
    status = found.status[row]
    _mark(path, depth, node.first, node.last, node.start, status)
    for unit in range(len(status)):
        if status[unit] == FREE:
            status[unit] = IN if one == -2 or unit in (one, two) else OUT
    found.limits[row, LOW], found.limits[row, BOUND] = size, most * tree.factors[width]
    counts[N_FOUND] += 1
    merit = least * tree.factors[width]
    merit -= 2e-12 * max(abs(merit), 1.0)  # what ties with it must still get through
    for other in range(len(needed)):
        if other == size or tree.one_winner:
            needed[other] = max(needed[other], merit)


@_inner
def _push(
    path: Path, tasks: Tasks, counts: Ints, depth: int, first: int, last: int, start: int, like: Any
) -> None:
    row = counts[N_TASKS]
    _mark(path, depth, first, last, start, tasks.status[row])
    tasks.limits[row, LOW], tasks.limits[row, HIGH] = like.low, like.high
    tasks.limits[row, BOUND] = like.bound
    counts[N_TASKS] += 1


@_inner
def _mark(path: Path, depth: int, first: int, last: int, start: int, status: Array) -> None:
    """Each unit's status, if the frame at this depth took `first` to `last` and freed the rest."""
    for unit in range(len(status)):
        status[unit] = OUT
    for level in range(depth):
        for at in range(path.frames[level].first, path.frames[level].last):
            status[path.units[level, at]] = IN
    for at in range(first, path.frames[depth].count):
        status[path.units[depth, at]] = IN if at < last else FREE if at >= start else OUT


# The algebra. A frame's matrix is `square`; its child's is that less the products of `rows`.


@_inner
def _pivot(
    square: Floats, rows: Floats, totals: Floats, first: int, done: int, last: int, width: int,
    quadratic: Floats, determinant: Floats, sign: float,
) -> None:  # fmt: skip
    """Extend the Cholesky rows for the pivots from `first`, from `done` up to `last`."""
    for pivot in range(done, last):
        count = pivot - first
        total = totals[count]
        for term in range(len(square)):
            row, source = rows[term, count, pivot : width + 1], square[term, pivot, pivot:]
            for at in range(len(row)):
                row[at] = source[at]
            for earlier in range(count):
                source = rows[term, earlier, pivot:]
                slope = source[0]
                for at in range(len(row)):
                    row[at] -= slope * source[at]
            variance = row[0]
            scale = 1 / math.sqrt(variance)
            for at in range(len(row)):
                row[at] *= scale
            total += quadratic[term] * row[-1] ** 2
            if determinant[term]:
                total += sign * determinant[term] * math.log(variance)
        totals[count + 1] = total


@_inner
def _form(
    square: Floats, rows: Floats, n_rows: int, sources: Ints, width: int, out: Floats, row: Floats
) -> None:
    """The child's matrix, in the child's order."""
    for term in range(len(square)):
        matrix, target = square[term], out[term]
        for one in range(width):
            source = uint64(sources[one])
            for two in range(uint64(one), uint64(width + 1)):
                other = uint64(sources[two])
                target[uint64(one), two] = matrix[min(source, other), max(source, other)]
        for pivot in range(n_rows):
            for at in range(width + 1):
                row[at] = rows[term, pivot, uint64(sources[at])]
            for one in range(width):
                slope, part, own = row[one], row[one:], target[one, one : width + 1]
                for at in range(len(own)):
                    own[at] -= slope * part[at]


@_inner
def _effects(
    square: Floats, rows: Floats, n_rows: int, offsets: Ints, quadratic: Floats,
    determinant: Floats, sign: float, diagonals: Floats, residuals: Floats, scratch: Floats,
) -> None:  # fmt: skip
    """Into `scratch[0]`: what pivoting on each of the child's units would add, or take away."""
    first, width, effects = offsets[0], offsets[-1], scratch[0, : len(offsets) - 1]
    for at in range(len(effects)):
        effects[at] = 0
    for term in range(len(square)):
        diagonal, residual = diagonals[term, first:width], residuals[term, first:width]
        matrix = square[term]
        for at in range(len(diagonal)):
            own = uint64(first + at)
            diagonal[at], residual[at] = matrix[own, own], matrix[own, uint64(width)]
        for pivot in range(n_rows):
            row, slope = rows[term, pivot, first:], rows[term, pivot, width]
            for at in range(len(diagonal)):
                diagonal[at] -= row[at] * row[at]
                residual[at] -= slope * row[at]
        weight, log_weight = quadratic[term], sign * determinant[term]
        if len(effects) == len(diagonal) and not log_weight:
            for at in range(len(effects)):
                effects[at] += weight * residual[at] * residual[at] / diagonal[at]
            continue
        for unit in range(len(effects)):
            start, block = offsets[unit], scratch[3:]
            count = offsets[unit + 1] - start
            for one in range(count):
                own = start + one
                block[one, one], block[one, count] = diagonal[own - first], residual[own - first]
                for two in range(one + 1, count):
                    block[one, two] = matrix[own, start + two]
                    for pivot in range(n_rows):
                        block[one, two] -= rows[term, pivot, own] * rows[term, pivot, start + two]
                for earlier in range(one):
                    slope = block[earlier, one] / block[earlier, earlier]
                    for two in range(one, count + 1):
                        block[one, two] -= slope * block[earlier, two]
                effects[unit] += weight * block[one, count] ** 2 / block[one, one]
                if log_weight:
                    effects[unit] += log_weight * math.log(block[one, one])


@_inner
def _gains_after(
    square: Floats, rows: Floats, n_rows: int, one: int, width: int, quadratic: Floats,
    determinant: Floats, diagonals: Floats, residuals: Floats, out: Floats, row: Floats,
) -> float:  # fmt: skip
    """What each later coefficient adds once `one` is in; and the most of that."""
    gains = out[: width - one - 1]
    for at in range(len(gains)):
        gains[at] = 0
    for term in range(len(square)):
        covariances = square[term, one, one + 1 :]
        for pivot in range(n_rows):
            slope, source = rows[term, pivot, one], rows[term, pivot, one + 1 :]
            for at in range(len(gains)):
                row[at] = covariances[at] - slope * source[at]
            covariances = row
        diagonal, residual = diagonals[term, one + 1 :], residuals[term, one + 1 :]
        precision, weight = 1 / diagonals[term, one], quadratic[term]
        slope = residuals[term, one] * precision
        for at in range(len(gains)):
            left = residual[at] - slope * covariances[at]
            gains[at] += weight * left * left / (diagonal[at] - precision * covariances[at] ** 2)
        if determinant[term]:
            for at in range(len(gains)):
                variance = diagonal[at] - precision * covariances[at] ** 2
                gains[at] += determinant[term] * math.log(variance)
    most = gains[0]
    for at in range(len(gains)):
        most = max(most, gains[at])
    return float(most)


@_inner
def _most_gain(squares: Floats, count: int, n_more: int, nexts: Ints, gains: Floats) -> float:
    """The highest ``b' A^-1 b`` of `n_more` coefficients of the first square's only term."""
    unit, width = uint64(1), uint64(count)
    level, most = 0, 0.0
    nexts[0], gains[0] = 0, 0.0
    while level >= 0:
        square, first = squares[uint64(level), 0], nexts[level]
        if n_more - level == 2:
            for one in range(uint64(first), width - unit):
                precision = 1 / square[one, one]
                slope = square[one, width] * precision
                base = gains[level] + square[one, width] * slope
                for two in range(one + unit, width):
                    covariance = square[one, two]
                    left = square[two, width] - slope * covariance
                    variance = square[two, two] - precision * covariance * covariance
                    most = max(most, base + left * left / variance)
        if n_more - level == 2 or count - first < n_more - level:
            level -= 1
            continue
        pivot, after = uint64(first), squares[uint64(level + 1), 0]
        precision = 1 / square[pivot, pivot]
        for one in range(pivot + unit, width):
            slope = square[pivot, one] * precision
            for two in range(one, width + unit):
                after[one, two] = square[one, two] - slope * square[pivot, two]
        nexts[level] = nexts[level + 1] = first + 1
        gains[level + 1] = gains[level] + square[pivot, width] ** 2 * precision
        level += 1
    return most


@_inner
def _invert(factor: Floats, width: int, inverse: Floats) -> None:
    """``[A^-1, A^-1 b]`` from the Cholesky rows of ``[A b]``."""
    for one in range(width - 1, -1, -1):
        row, scale = inverse[one, one + 1 : width + 1], 1 / factor[one, one]
        for at in range(len(row)):
            row[at] = 0
        row[-1] = factor[one, width] * scale
        for two in range(one + 1, width):
            slope, source = factor[one, two] * scale, inverse[two, one + 1 :]
            for at in range(len(row)):
                row[at] -= slope * source[at]
        total = scale
        for two in range(one + 1, width):
            inverse[two, one] = inverse[one, two]
            total -= factor[one, two] * inverse[one, two]
        inverse[one, one] = total * scale
