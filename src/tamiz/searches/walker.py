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

Every function takes one `STATE` record, and reads the arrays that it names through pointers. Numba
takes several times as long to compile the same code on arrays, slices and tuples of them. It also
compiles a function again for each literal argument, so those are written as ``int64(...)``.

Everything is in one file because a cached kernel may only call kernels beside it.
"""

import math
from typing import Any

import numpy as np
from numba import from_dtype, types
from numba.extending import intrinsic

from tamiz.searches.tree import BOUND, FRAME, FREE, HIGH, IN, LOW, N_LIMITS, OUT, ROUNDING
from tamiz.utils.arrays import Array
from tamiz.utils.jit import kernel

# Nothing here allocates, so nothing needs its references counted.
_lean = kernel(_nrt=False, fastmath={"contract"})

int64: Any = np.int64

_ENOUGH_FOUND = 256
_MOST_SWEPT = 20_000
_NO_UNIT, _ALL_UNITS = -1, -2


def _reader(kind: Any, item_size: int) -> Any:
    """A compiled function from an array's address, and a position in it, to a pointer."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        address, position = arguments
        start = builder.inttoptr(address, context.get_value_type(types.CPointer(types.int8)))
        moved = builder.gep(start, [builder.mul(position, position.type(item_size))])
        return builder.bitcast(moved, context.get_value_type(kind))

    def pointer(context: Any, address: Any, position: Any) -> Any:
        return kind(types.int64, types.int64), lower

    return intrinsic(pointer)


_floats = _reader(types.CPointer(types.float64), 8)
_ints = _reader(types.CPointer(types.int64), 8)
_bytes = _reader(types.CPointer(types.int8), 1)
_frame = _reader(from_dtype(FRAME), FRAME.itemsize)


@_lean
def walk(states: Array, frames: Array, sweeps: bool | None) -> None:
    """Work on the last tasks of a stack for a while, and leave on it what remains.

    Subsets that may reach the `needed` merit of their size, given the rounding error, join those
    found, and raise it. The state names `frames` too; as an argument, their layout becomes part of
    the key of Numba's cache. Where `sweeps` is None, `_sweep` is not even compiled.
    """
    state = states[0]
    bounded, n_terms, root = state.bounded, state.n_terms, frames[0]
    depth, work = int64(-1), 0
    while True:
        is_full = state.n_tasks + state.n_levels + 3 > state.most_tasks
        if depth != 0 and (work > state.most_work or is_full or state.n_found > _ENOUGH_FOUND):
            break
        if depth < 0:
            if state.n_tasks == 0:
                break
            state.n_tasks -= 1
            _open_task(state)
            depth, work = 0, work + state.stride * state.stride * n_terms // 4
        node, child = _frame(state.frames, depth), _frame(state.frames, depth + 1)
        if not _next_child(state, depth):
            depth = depth - 1 if depth > 1 else -1
            continue
        work += 8
        _trim(state, child)
        if child.low > child.high or child.cost > state.cost_limit:
            continue
        if bounded and child.low == child.top_size:
            if child.top_cost <= state.cost_limit:
                every = int64(_ALL_UNITS)
                _report(
                    state, depth, every, every, child.top_value, state.margin, child.top_size,
                    child.top_width,
                )  # fmt: skip
            continue
        offsets = _ints(node.offsets, 0)
        n_free = offsets[node.count] - offsets[node.start]
        if child.low < child.size + 2 * state.least_size + state.all_single:
            work += n_free * n_terms * (n_free if child.high > child.size + 1 else 4)
            _scan(state, depth, _reach_forward(state, depth))
            _trim(state, child)
            if child.low > child.high:
                continue
        if sweeps is not None and child.low == child.high:
            n_swept = _count_to_sweep(state, child, depth)
            if n_swept and _sweep(state, depth, _reach_forward(state, depth)):
                state.n_evaluated += n_swept
                work += 10 * n_swept
                continue
        if bounded and state.n_evaluated + child.count > state.most_evaluations:
            state.is_short = 1
        # Far below its task's value, a node would be judged within that larger value's error.
        scale = abs(child.top_value) + state.magnitude
        is_blurred = state.margin > 1e-5 * scale and root.top_value > 1e3 * scale
        if state.is_short or is_blurred or depth + 1 == state.n_levels:
            _push(state, depth, node.first, node.last, node.start, child)
            if state.is_short:
                break
            continue
        work += n_free * n_terms * (n_free // 2 + 8)
        state.n_evaluated += child.count * bounded
        _open_child(state, depth)
        depth += 1
    for level in range(1, depth + 1):
        node = _frame(state.frames, level)
        if node.child < node.count + bounded:
            _push(state, level, int64(0), node.child * bounded, node.child, node)


# The tree


@_lean
def _open_task(state: Any) -> None:
    """Make the frame whose only child is the task off the stack, and the margin of its bounds."""
    root, starts = _frame(state.frames, 0), _ints(state.starts, 0)
    units, offsets, sources = _ints(root.units, 0), _ints(root.offsets, 0), _ints(root.sources, 0)
    status = _bytes(state.task_status, state.n_tasks * state.n_units)
    limits = _floats(state.task_limits, state.n_tasks * N_LIMITS)
    zero = count = width = size = int64(0)
    cost = 0.0
    for wanted in range(IN, OUT, -1):
        root.child, root.passed_size, root.passed_cost = count, size, cost
        for unit in range(state.n_units):
            if status[unit] == wanted:
                units[count], offsets[count] = unit, width
                count += 1
                size += _ints(state.sizes, 0)[unit]
                cost += _floats(state.costs, 0)[unit]
                for coefficient in range(starts[unit], starts[unit + 1]):
                    sources[width] = coefficient
                    width += 1
    offsets[count], sources[width] = width, starts[state.n_units]
    root.count, root.top_size, root.top_cost, root.top_width = count, size, cost, width
    root.low, root.high, root.bound = int64(limits[LOW]), int64(limits[HIGH]), limits[BOUND]
    root.has_square = root.has_inverse = 1
    root.n_rows = root.n_inverse_rows = 0
    _form(state, state.matrices, root.rows, zero, root.sources, width, root.square)
    if not state.bounded:
        return
    _pivot(state, root.square, root.rows, root.totals, zero, zero, width, width)
    root.n_rows, root.top_value = width, _floats(root.totals, 0)[width]
    error = 0.0
    for term in range(state.n_terms):
        _invert(state, root.rows, term, width, root.inverse)
        spread = 0.0
        for at in range(width):
            precision = _row(state, root.inverse, term, at)[at]
            spread += math.sqrt(precision * _row(state, root.square, term, at)[at])
        error = max(error, ROUNDING * spread * spread)
    state.margin = error * (abs(root.top_value) + state.magnitude)


@_lean
def _next_child(state: Any, depth: int) -> bool:
    """Describe the node's next child, or tell that no later one can keep the limits."""
    node, child = _frame(state.frames, depth), _frame(state.frames, depth + 1)
    at, offsets, bounded, is_root = node.child, _ints(node.offsets, 0), state.bounded, depth == 0
    if at > node.count or (at == node.count and not (bounded or is_root)):
        return False
    child.top_size, child.top_cost = node.top_size, node.top_cost
    child.top_width, child.top_value = node.top_width, node.top_value
    if bounded or is_root:
        node.first, node.last, node.start = 0, at, at
        child.size, child.cost = node.size + node.passed_size, node.cost + node.passed_cost
        if child.size > node.high or child.cost > state.cost_limit:
            return False
    if at < node.count and not is_root:
        unit = _ints(node.units, 0)[at]
        size, cost = _ints(state.sizes, 0)[unit], _floats(state.costs, 0)[unit]
        if bounded:
            child.top_size, child.top_cost = node.top_size - size, node.top_cost - cost
            child.top_width -= offsets[at + 1] - offsets[at]
            child.top_value -= _floats(node.losses, 0)[at]
        else:
            node.first, node.last, node.n_rows = at, at + 1, 0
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
    child.bound = min(node.bound, child.top_value + state.margin) if bounded else node.bound
    return True


@_lean
def _trim(state: Any, node: Any) -> None:
    """Give up the sizes, at both ends, at which the node's bound cannot win."""
    gain, needed = node.bound - state.shift, _floats(state.needed, 0)
    factors = _floats(state.factors, node.width - node.size)
    while node.high >= node.low and gain * factors[node.high] < needed[node.high]:
        node.high -= 1
    while node.low < node.high and gain * factors[node.low] < needed[node.low]:
        node.low += 1


@_lean
def _open_child(state: Any, depth: int) -> None:
    """Put the current child's units in order, as the next frame."""
    node, child = _frame(state.frames, depth), _frame(state.frames, depth + 1)
    units, offsets = _ints(node.units, node.start), _ints(node.offsets, node.start)
    losses, keys, order = _floats(state.effects, 0), _floats(state.later, 0), _ints(state.order, 0)
    left, width = state.cost_limit - child.cost, offsets[child.count]
    if left < math.inf:
        child.high = min(child.high, child.size + _most_affordable(state, node, left))
    if state.bounded:
        if not node.has_inverse:
            parent = _frame(state.frames, depth - 1)
            _form(
                state, parent.inverse, parent.inverse_rows, parent.n_inverse_rows, node.sources,
                width, node.inverse,
            )  # fmt: skip
            node.has_inverse = 1
        # The dropped unit's loss is known already, so the pivots' totals are thrown away.
        dropped, rows = _ints(node.offsets, 0)[node.last], node.inverse_rows
        _pivot(state, node.inverse, rows, state.later, dropped, dropped, offsets[0], width)
        node.n_inverse_rows = offsets[0] - dropped
        _effects(state, node, node.inverse, rows, node.n_inverse_rows, -1.0)
    for at in range(child.count):
        # A unit that costs too much must go, so it comes first.
        key = math.inf if _floats(state.costs, 0)[units[at]] > left else losses[at]
        place = at
        while state.bounded and place > 0 and keys[place - 1] < key:
            keys[place], order[place] = keys[place - 1], order[place - 1]
            place -= 1
        keys[place], order[place] = key, at
    child_offsets, sources, count = _ints(child.offsets, 0), _ints(child.sources, 0), 0
    for place in range(child.count):
        at = order[place]
        _ints(child.units, 0)[place], child_offsets[place] = units[at], count
        _floats(child.losses, 0)[place] = losses[at]
        for coefficient in range(offsets[at], offsets[at + 1]):
            sources[count] = coefficient
            count += 1
    child_offsets[child.count], sources[count] = count, width
    child.child = child.passed_size = child.n_rows = child.has_square = child.has_inverse = 0
    child.passed_cost = 0.0


@_lean
def _most_affordable(state: Any, node: Any, left: float) -> Any:
    """No fewer columns than the child's free units can add for the money that is left."""
    is_free, count = _ints(state.order, 0), 0
    for unit in range(state.n_units):
        is_free[unit] = 0
    for at in range(node.start, node.count):
        is_free[_ints(node.units, 0)[at]] = 1
    for at in range(state.n_units):
        unit = _ints(state.by_price, 0)[at]
        if is_free[unit]:
            size, cost = _ints(state.sizes, 0)[unit], _floats(state.costs, 0)[unit]
            if cost > left:
                return count + int64(size * left / cost)
            count, left = count + size, left - cost
    return count


@_lean
def _scan(state: Any, depth: int, value: float) -> None:
    """Score the child's subsets with no, one or two more units, and raise its lowest size.

    `value` is that of its units in.
    """
    node, child = _frame(state.frames, depth), _frame(state.frames, depth + 1)
    count, none = child.count, int64(_NO_UNIT)
    units, offsets = _ints(node.units, node.start), _ints(node.offsets, node.start)
    gains, costs = _floats(state.effects, 0), _floats(state.costs, 0)
    last_size = min(child.size + 2 * state.least_size - 1, child.high)
    n_singles = count if last_size > child.size else 0
    if n_singles:
        _effects(state, node, node.square, node.rows, child.width - node.width, 1.0)
    if child.low <= last_size:
        if state.n_evaluated + 1 + n_singles > state.most_evaluations:
            state.is_short = 1
            return
        for at in range(-1, n_singles):
            size, width, cost, total, unit = child.size, child.width, child.cost, value, none
            if at >= 0:
                unit = units[at]
                size += _ints(state.sizes, 0)[unit]
                width += offsets[at + 1] - offsets[at]
                cost, total = cost + costs[unit], value + gains[at]
            if child.low <= size <= last_size and cost <= state.cost_limit:
                state.n_evaluated += 1
                error = state.error * (abs(total) + state.magnitude)
                if _may_win(state, total + error, size, width):
                    _report(state, depth, unit, none, total, error, size, width)
        child.low = last_size + 1
    size, width, n_pairs = child.size + 2, child.width + 2, count * (count - 1) // 2
    is_affordable = state.n_evaluated + n_pairs <= state.most_evaluations
    if not state.all_single or size > child.high or not is_affordable:
        return
    later, first = _floats(state.later, offsets[0]), offsets[0]
    for one in range(count - 1):
        base = value + gains[one]
        most = base + _gains_after(
            state, node, child.width - node.width, first + one, first + count
        )
        error = state.error * (abs(most) + state.magnitude)
        if not _may_win(state, most + error, size, width) and state.cost_limit == math.inf:
            continue
        if state.n_found + count > state.most_found:
            return  # too many ties to hold: the child's own children take them in parts
        for two in range(one + 1, count):
            total = base + later[two]
            if child.cost + costs[units[one]] + costs[units[two]] > state.cost_limit:
                n_pairs -= 1
            elif _may_win(state, total + error, size, width):
                _report(state, depth, units[one], units[two], total, error, size, width)
    state.n_evaluated += n_pairs
    child.low = size + 1


@_lean
def _count_to_sweep(state: Any, child: Any, depth: int) -> int:
    """The number of the child's subsets, if they suit a sweep; else 0."""
    most = min(int64(_MOST_SWEPT), state.most_evaluations - state.n_evaluated)
    n_more, count = child.low - child.size, 1
    for step in range(min(n_more, child.count - n_more)):
        count = count * (child.count - step) // (step + 1)
        if count > most:
            return 0
    return 0 if n_more < 3 or count > most or depth + n_more > state.n_levels else count


@_lean
def _sweep(state: Any, depth: int, value: float) -> bool:
    """Whether none of the child's subsets may win. `value` is that of its units in.

    Winners are rare, so an enumeration of single coefficients first tries a small subtree with no
    bookkeeping but the highest value.
    """
    node, child = _frame(state.frames, depth), _frame(state.frames, depth + 1)
    n_more, first = child.low - child.size, _ints(node.offsets, 0)[node.start]
    for at in range(child.count + 1):
        _ints(child.sources, 0)[at] = first + at
    n_rows = child.width - node.width
    _form(state, node.square, node.rows, n_rows, child.sources, child.count, child.square)
    value += _floats(state.quadratic, 0)[0] * _most_gain(state, depth + 1, child.count, n_more)
    value += state.error * abs(value)
    return not _may_win(state, value, child.low, child.width + n_more)


@_lean
def _reach_forward(state: Any, depth: int) -> float:
    """Bring the forward side down to the current child, and return the value of its units in."""
    top, value = depth, 0.0
    while not _frame(state.frames, top).has_square:
        top -= 1
    for level in range(top, depth + 1):
        node = _frame(state.frames, level)
        offsets = _ints(node.offsets, 0)
        first, last, width = offsets[node.first], offsets[node.last], offsets[node.count]
        if level > top:
            parent = _frame(state.frames, level - 1)
            n_rows = node.width - parent.width
            _form(state, parent.square, parent.rows, n_rows, node.sources, width, node.square)
            node.has_square, node.value = 1, value
        _pivot(state, node.square, node.rows, node.totals, first, first + node.n_rows, last, width)
        node.n_rows = max(node.n_rows, last - first)
        value = node.value + _floats(node.totals, 0)[last - first]
    return value


@_lean
def _may_win(state: Any, value: float, size: int, width: int) -> Any:
    merit = (value - state.shift) * _floats(state.factors, 0)[width]
    return merit >= _floats(state.needed, 0)[size]


@_lean
def _report(
    state: Any, depth: int, one: int, two: int, value: float, error: float, size: int, width: int
) -> None:
    """Record the child with up to two more units, or with all, if it may be a winner."""
    if not _may_win(state, value + error, size, width):
        return
    node, factor = _frame(state.frames, depth), _floats(state.factors, 0)[width]
    status = _bytes(state.found_status, state.n_found * state.n_units)
    limits = _floats(state.found_limits, state.n_found * N_LIMITS)
    _mark(state, depth, node.first, node.last, node.start, status)
    for unit in range(state.n_units):
        if status[unit] == FREE:
            status[unit] = IN * ((one == _ALL_UNITS) | (unit == one) | (unit == two))
    limits[LOW], limits[BOUND] = size, (value + error - state.shift) * factor
    state.n_found += 1
    merit = (value - error - state.shift) * factor
    merit -= 2e-12 * max(abs(merit), 1.0)  # what ties with it must still get through
    needed, size_factors = _floats(state.needed, 0), _floats(state.size_factors, 0)
    for other in range(state.n_sizes):
        if other == size or state.one_winner:
            needed[other] = max(needed[other], merit * (size_factors[size] / size_factors[other]))


@_lean
def _push(state: Any, depth: int, first: int, last: int, start: int, like: Any) -> None:
    """Put a task on the stack, with the limits of a frame."""
    limits = _floats(state.task_limits, state.n_tasks * N_LIMITS)
    limits[LOW], limits[HIGH], limits[BOUND] = like.low, like.high, like.bound
    _mark(
        state, depth, first, last, start, _bytes(state.task_status, state.n_tasks * state.n_units)
    )
    state.n_tasks += 1


@_lean
def _mark(state: Any, depth: int, first: int, last: int, start: int, status: Any) -> None:
    """Each unit's status, if the frame at this depth took `first` to `last` and freed the rest."""
    for unit in range(state.n_units):
        status[unit] = OUT
    for level in range(depth):
        node = _frame(state.frames, level)
        for at in range(node.first, node.last):
            status[_ints(node.units, 0)[at]] = IN
    node = _frame(state.frames, depth)
    for at in range(first, node.count):
        status[_ints(node.units, 0)[at]] = IN if at < last else FREE if at >= start else OUT


# The algebra. A frame's matrix is `square`; its child's is that less the products of `rows`.


@_lean
def _row(state: Any, matrices: int, term: int, row: int) -> Any:
    """One row of one term's matrix, in the stack of matrices at an address."""
    return _floats(matrices, term * state.plane + row * state.stride)


@_lean
def _pivot(
    state: Any, square: int, rows: int, totals: int, first: int, done: int, last: int, width: int
) -> None:
    """Extend the Cholesky rows for the pivots from `first`, from `done` up to `last`.

    `totals` gets what the first 1, 2, ... of them add to the value, after a 0.
    """
    for pivot in range(done, last):
        count = pivot - first
        total = _floats(totals, 0)[count]
        for term in range(state.n_terms):
            row, source = _row(state, rows, term, count), _row(state, square, term, pivot)
            for at in range(pivot, width + 1):
                row[at] = source[at]
            for earlier in range(count):
                source = _row(state, rows, term, earlier)
                slope = source[pivot]
                for at in range(pivot, width + 1):
                    row[at] -= slope * source[at]
            variance = row[pivot]
            scale = 1 / math.sqrt(variance)
            for at in range(pivot, width + 1):
                row[at] *= scale
            total += _floats(state.quadratic, 0)[term] * (row[width] * row[width])
            log_weight = _floats(state.determinant, 0)[term]
            if log_weight:
                total += log_weight * math.log(variance)
        _floats(totals, 0)[count + 1] = total


@_lean
def _form(
    state: Any, square: int, rows: int, n_rows: int, sources: int, width: int, out: int
) -> None:
    """The child's matrix, in the child's order."""
    places, row, stride = _ints(sources, 0), _floats(state.spare, 0), state.stride
    for term in range(state.n_terms):
        matrix = _floats(square, term * state.plane)
        for one in range(width):
            place, target = places[one], _row(state, out, term, one)
            for two in range(one, width + 1):
                target[two] = matrix[min(place, places[two]) * stride + max(place, places[two])]
        for pivot in range(n_rows):
            source = _row(state, rows, term, pivot)
            for at in range(width + 1):
                row[at] = source[places[at]]
            for one in range(width):
                slope, target = row[one], _row(state, out, term, one)
                for two in range(one, width + 1):
                    target[two] -= slope * row[two]


@_lean
def _effects(state: Any, node: Any, square: int, rows: int, n_rows: int, sign: float) -> None:
    """Into `effects`: what pivoting on each of the child's units would add, or take away."""
    offsets, count = _ints(node.offsets, node.start), node.count - node.start
    first, width, effects, stride = (
        offsets[0],
        offsets[count],
        _floats(state.effects, 0),
        state.stride,
    )
    for unit in range(count):
        effects[unit] = 0.0
    for term in range(state.n_terms):
        diagonal = _floats(state.diagonals, term * stride)
        residual = _floats(state.residuals, term * stride)
        matrix = _floats(square, term * state.plane)
        for at in range(first, width):
            diagonal[at], residual[at] = matrix[at * stride + at], matrix[at * stride + width]
        for pivot in range(n_rows):
            row = _row(state, rows, term, pivot)
            slope = row[width]
            for at in range(first, width):
                diagonal[at] -= row[at] * row[at]
                residual[at] -= slope * row[at]
        weight = _floats(state.quadratic, 0)[term]
        log_weight = sign * _floats(state.determinant, 0)[term]
        if count == width - first and not log_weight:
            for at in range(first, width):
                effects[at - first] += weight * residual[at] * residual[at] / diagonal[at]
            continue
        # A unit's own coefficients are eliminated in `block`, with the residuals as a last column.
        for unit in range(count):
            start, end = offsets[unit], offsets[unit + 1]
            for one in range(start, end):
                line = _floats(state.block, (one - start) * stride)
                line[one], line[end] = diagonal[one], residual[one]
                for two in range(one + 1, end):
                    line[two] = matrix[one * stride + two]
                    for pivot in range(n_rows):
                        row = _row(state, rows, term, pivot)
                        line[two] -= row[one] * row[two]
                for earlier in range(start, one):
                    row = _floats(state.block, (earlier - start) * stride)
                    slope = row[one] / row[earlier]
                    for two in range(one, end + 1):
                        line[two] -= slope * row[two]
                effects[unit] += weight * (line[end] * line[end]) / line[one]
                if log_weight:
                    effects[unit] += log_weight * math.log(line[one])


@_lean
def _gains_after(state: Any, node: Any, n_rows: int, one: int, width: int) -> Any:
    """Into `later`: what each later coefficient adds once `one` is in. Returns the most of that."""
    gains, spare = _floats(state.later, 0), _floats(state.spare, 0)
    for at in range(one + 1, width):
        gains[at] = 0.0
    for term in range(state.n_terms):
        covariances = _row(state, node.square, term, one)
        for pivot in range(n_rows):
            source = _row(state, node.rows, term, pivot)
            slope = source[one]
            for at in range(one + 1, width):
                spare[at] = covariances[at] - slope * source[at]
            covariances = spare
        diagonal = _floats(state.diagonals, term * state.stride)
        residual = _floats(state.residuals, term * state.stride)
        precision, weight = 1 / diagonal[one], _floats(state.quadratic, 0)[term]
        slope = residual[one] * precision
        for at in range(one + 1, width):
            covariance = covariances[at]
            left = residual[at] - slope * covariance
            gains[at] += weight * left * left / (diagonal[at] - precision * covariance * covariance)
        log_weight = _floats(state.determinant, 0)[term]
        if log_weight:
            for at in range(one + 1, width):
                variance = diagonal[at] - precision * covariances[at] * covariances[at]
                gains[at] += log_weight * math.log(variance)
    most = gains[one + 1]
    for at in range(one + 1, width):
        most = max(most, gains[at])
    return most


@_lean
def _most_gain(state: Any, depth: int, width: int, n_more: int) -> float:
    """The highest ``b' A^-1 b`` of `n_more` coefficients of a frame's only matrix.

    The frames below it lend their matrices, one for each coefficient that is taken.
    """
    nexts, gains, stride = _ints(state.order, 0), _floats(state.effects, 0), state.stride
    level, most = int64(0), 0.0
    nexts[0], gains[0] = 0, 0.0
    while level >= 0:
        square, first = _frame(state.frames, depth + level).square, nexts[level]
        if n_more - level == 2:
            matrix, gain = _floats(square, 0), gains[level]
            for one in range(first, width - 1):
                row = _floats(square, one * stride)
                precision = 1 / row[one]
                slope = row[width] * precision
                base = gain + row[width] * slope
                for two in range(one + 1, width):
                    left = matrix[two * stride + width] - slope * row[two]
                    variance = matrix[two * stride + two] - precision * row[two] * row[two]
                    most = max(most, base + left * left / variance)
        if n_more - level == 2 or width - first < n_more - level:
            level -= 1
            continue
        pivot, after = (
            _floats(square, first * stride),
            _frame(state.frames, depth + level + 1).square,
        )
        precision = 1 / pivot[first]
        for one in range(first + 1, width):
            slope = pivot[one] * precision
            row, target = _floats(square, one * stride), _floats(after, one * stride)
            for two in range(one, width + 1):
                target[two] = row[two] - slope * pivot[two]
        nexts[level] = nexts[level + 1] = first + 1
        gains[level + 1] = gains[level] + pivot[width] * pivot[width] * precision
        level += 1
    return most


@_lean
def _invert(state: Any, rows: int, term: int, width: int, inverse: int) -> None:
    """``[A^-1, A^-1 b]`` from the Cholesky rows of ``[A b]``."""
    for one in range(width - 1, -1, -1):
        row, factor = _row(state, inverse, term, one), _row(state, rows, term, one)
        scale = 1 / factor[one]
        for at in range(one + 1, width):
            row[at] = 0.0
        row[width] = factor[width] * scale
        for two in range(one + 1, width):
            slope, source = factor[two] * scale, _row(state, inverse, term, two)
            for at in range(one + 1, width + 1):
                row[at] -= slope * source[at]
        total = scale
        for two in range(one + 1, width):
            _row(state, inverse, term, two)[one] = row[two]
            total -= factor[two] * row[two]
        row[one] = total * scale
