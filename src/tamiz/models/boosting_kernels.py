"""Compiled loops of histogram gradient boosting. `tamiz.models.boosting` calls them.

A column's values are bin codes, and code 0 is a missing value. A histogram holds, per bin, the
sums of gradients and hessians and the count of rows, as one vector of four doubles, so that one
instruction adds a row. Columns go in packs of four, whose histograms are interleaved and are
screened for the best split together, one column to a lane. Only the winners are then scanned with
scikit-learn's own arithmetic, so that ties fall as they do there.

Arrays are read through pointers, by flat index, because Numba takes several times as long to
compile an array's index or slice. So every array must be contiguous.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from tamiz.utils.arrays import Array, Floats, Ints
from tamiz.utils.jit import kernel

LANES = 4
BIN_SIZE = LANES * LANES
MIN_HESSIAN = 1e-3
_ROUNDING = 1e-12
_N_CODES = 256

Pointer = Any

# Entry i of a tree holds the value of leaf i, and the split that parted it from leaf `parent`:
# the codes whose bit is set in `left` stayed there. A `parent` of -1 ends the tree.
NODE = np.dtype(
    [("parent", "i4"), ("column", "i4"), ("gain", "f8"), ("value", "f8"), ("left", "u1", 32)],
    align=True,
)
# A leaf of the growing tree: its span of rows, its histogram's slot, its sums and its best split.
LEAF = np.dtype(
    [(name, "i8") for name in ("start", "stop", "depth", "slot", "column")]
    + [(name, "f8") for name in ("g", "h", "value", "gain", "g_left", "h_left")]
    + [("left", "u1", 32)],
    align=True,
)


class Rules(NamedTuple):
    """The settings, as plain numbers."""

    learning_rate: float
    max_depth: int
    min_rows: float
    l2: float
    n_drawn: int
    cat_smooth: float
    cat_l2: float
    min_category_rows: float
    always_scans_up: bool


class Columns(NamedTuple):
    """The training rows' codes, columns by rows, and what each column is.

    `nominal` and `has_missing` are bytes, since Numba cannot read a bool through a pointer. Of two
    columns with equal gains, the one of lower `precedence` is split.
    """

    codes: Array
    n_rows: int
    n_codes: Ints
    nominal: Array
    has_missing: Array
    precedence: Ints


class Scratch(NamedTuple):
    """Working memory.

    `histograms` is slots by packs by `pack_size` numbers if it `is_kept`, and otherwise has room
    for one pack. `goes_left` has a byte for each code, and `ranking` three rows of 256.
    """

    histograms: Floats
    is_kept: bool
    n_packs: int
    pack_size: int
    drawn: Ints
    bounds: Floats
    rows: Array
    spare: Array
    goes_left: Array
    ordered: Array
    ranking: Floats


# Vectors of four doubles. LLVM does not find these by itself, and splits them where a processor
# has narrower registers. They live in this file because Numba's cache watches only this file.


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic
_vector = _VectorType("tamiz.vector")
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES)


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: _vector if a == b == _vector else None)
    lower_builtin(function, _VectorType, _VectorType)(
        lambda context, builder, signature, args: getattr(builder, instruction)(*args)
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _pointer_type(kind: Any) -> Any:
    if not isinstance(kind, types.Array):
        return kind
    if kind.layout != "C":
        raise TypeError("boosting needs contiguous arrays")
    return types.CPointer(kind.dtype)


def _pointer(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if not isinstance(kind, types.Array):
        return value
    return context.data_model_manager[kind].get(builder, value, "data")


@_intrinsic
def _at(_: Any, array: Any, index: Any) -> Any:
    """A pointer to the entry at a flat index of an array, or so far past another pointer."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(_pointer(context, builder, array, args[0]), [args[1]])

    return _pointer_type(array)(array, types.intp), generate


@_intrinsic
def _with_pointers(_: Any, fields: Any) -> Any:
    """A named tuple, with a pointer in place of each array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [
            _pointer(context, builder, kind, builder.extract_value(args[0], place))
            for place, kind in enumerate(fields)
        ]
        return context.make_tuple(builder, signature.return_type, values)

    kinds = [_pointer_type(kind) for kind in fields]
    return types.BaseTuple.from_types(kinds, fields.instance_class)(fields), generate


def _address(builder: Any, args: Any) -> Any:
    kind = ir.VectorType(args[0].type.pointee, LANES)
    return builder.bitcast(builder.gep(args[0], [args[1]]), kind.as_pointer())


def _shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(ir.IntType(32), LANES), lanes))


@_intrinsic
def _load(_: Any, pointer: Any, index: Any) -> Any:
    """Four floats, from an index on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_address(builder, args), align=4)
        return values if pointer.dtype == types.float64 else builder.fpext(values, _DOUBLES)

    return _vector(pointer, types.intp), generate


@_intrinsic
def _store(_: Any, pointer: Any, index: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(builder, args), align=8)

    return types.void(pointer, types.intp, values), generate


@_intrinsic
def _store_row(_: Any, pointer: Any, index: Any, g: Any, h: Any, count: Any) -> Any:
    """Three single floats and a zero, in one store."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = ir.VectorType(ir.FloatType(), LANES)(None)
        for lane, value in enumerate(args[2:]):
            values = builder.insert_element(values, value, ir.IntType(32)(lane))
        builder.store(values, _address(builder, args), align=4)

    return types.void(pointer, types.intp, *[types.float32] * 3), generate


@_intrinsic
def _repeat(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_DOUBLES(None), args[0], ir.IntType(32)(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return _vector(types.float64), generate


@_intrinsic
def _if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return _vector(a, b, then, otherwise), generate


@_intrinsic
def _load_bin(_: Any, histogram: Any, index: Any) -> Any:
    """One bin of a pack, transposed: its four gradients, its four hessians and its four counts."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = _address(builder, args)
        a, b, c, d = (
            builder.load(builder.gep(start, [ir.IntType(32)(lane)]), align=8)
            for lane in range(LANES)
        )
        ac, bd = _shuffle(builder, a, c, [0, 1, 4, 5]), _shuffle(builder, b, d, [0, 1, 4, 5])
        ac_high, bd_high = (_shuffle(builder, *two, [2, 3, 6, 7]) for two in ((a, c), (b, d)))
        sums = [
            _shuffle(builder, ac, bd, [0, 4, 2, 6]),
            _shuffle(builder, ac, bd, [1, 5, 3, 7]),
            _shuffle(builder, ac_high, bd_high, [0, 4, 2, 6]),
        ]
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(_vector, 3)(histogram, types.intp), generate


# No kernel here allocates, so none needs reference counts, which cost time to compile and to run.
_kernel = kernel(_nrt=False)


@_kernel
def encode(values: Floats, ordered: Floats, max_bins: int, cuts: Floats, codes: Array) -> int:
    """Bin one numeric column by the quantiles of a sorted sample. Return the number of codes.

    Each bin takes an equal share of the rows that are left, so a common value wastes no bins.
    """
    n = len(ordered)
    while n > 0 and ordered[n - 1] != ordered[n - 1]:
        n -= 1
    steps_left = 0
    for i in range(1, n):
        steps_left += ordered[i - 1] < ordered[i]
    n_cuts = start = 0
    for i in range(1, n):
        low, high = ordered[i - 1], ordered[i]
        if low < high:
            bins_left = max_bins - n_cuts
            if steps_left < bins_left or (i - start) * bins_left >= n - start:
                middle = low / 2 + high / 2
                cuts[n_cuts] = middle if middle < high else low
                n_cuts += 1
                start = i
            steps_left -= 1
    n_bits = 0
    while 1 << n_bits <= n_cuts:
        n_bits += 1
    for i in range(n_cuts, 1 << n_bits):
        cuts[i] = np.inf
    # Bisection, one step for all rows at a time, so that no row waits for its own last step.
    # The answer is shifted into place, since a product would compile to an unpredictable branch.
    for first in range(0, len(values), 1024):
        some, found = values[first : first + 1024], codes[first : first + 1024]
        for i in range(len(some)):
            found[i] = 0
        for bit in range(n_bits - 1, -1, -1):
            middles = cuts[(1 << bit) - 1 :]
            for i in range(len(some)):
                found[i] += np.int64(middles[found[i]] < some[i]) << bit
        for i in range(len(some)):
            found[i] += some[i] == some[i]
    return n_cuts + 2


@_kernel
def _fill(
    histogram: Pointer,
    columns: Columns,
    pack: Pointer,
    n_lanes: int,
    rows: Pointer,
    n: int,
    ordered: Pointer,
) -> None:
    """Add `n` rows, whose derivatives stand in `ordered`, to the histograms of one pack.

    The stores take the time, so the lanes that only pad the last pack get none.
    """
    codes, stride = columns.codes, columns.n_rows
    a, b = _at(codes, pack[0] * stride), _at(codes, pack[1] * stride)
    c, d = _at(codes, pack[2] * stride), _at(codes, pack[3] * stride)
    for i in range(n):
        row, sums = rows[i], _load(ordered, LANES * i)
        at_a, at_b = BIN_SIZE * a[row], BIN_SIZE * b[row] + 4
        at_c, at_d = BIN_SIZE * c[row] + 8, BIN_SIZE * d[row] + 12
        _store(histogram, at_a, _load(histogram, at_a) + sums)
        if n_lanes > 1:
            _store(histogram, at_b, _load(histogram, at_b) + sums)
        if n_lanes > 2:
            _store(histogram, at_c, _load(histogram, at_c) + sums)
        if n_lanes > 3:
            _store(histogram, at_d, _load(histogram, at_d) + sums)


@_kernel
def _screen(
    histogram: Pointer, first: int, n_codes: int, leaf: Any, rules: Rules, best: Any
) -> Any:
    """Raise `best` to each column's best ``G**2 / H``, summed over the two sides of a threshold.

    The bins before `first` stay on the right.
    """
    g, h, n = _repeat(leaf.g), _repeat(leaf.h), _repeat(leaf.stop - leaf.start)
    l2, min_rows, min_h = _repeat(rules.l2), _repeat(rules.min_rows), _repeat(MIN_HESSIAN)
    zero = g_left = h_left = n_left = _repeat(0.0)
    for code in range(first, n_codes):
        g_bin, h_bin, n_bin = _load_bin(histogram, BIN_SIZE * code)
        g_left, h_left, n_left = g_left + g_bin, h_left + h_bin, n_left + n_bin
        g_right, h_right, n_right = g - g_left, h - h_left, n - n_left
        left, right = h_left + l2, h_right + l2
        score = (g_left * g_left * right + g_right * g_right * left) / (left * right)
        score = _if_less(_if_less(n_left, n_right, n_left, n_right), min_rows, zero, score)
        score = _if_less(_if_less(h_left, h_right, h_left, h_right), min_h, zero, score)
        best = _if_less(best, score, score, best)
    return best


@_kernel
def _rank_categories(sums: Pointer, n_codes: int, leaf: Any, rules: Rules, ranking: Pointer) -> int:
    """Put the codes with enough rows in `ranking`, by smoothed mean gradient. Count them."""
    rows_per_hessian = (leaf.stop - leaf.start) / leaf.h
    codes, means, n = _at(ranking, _N_CODES), _at(ranking, 2 * _N_CODES), 0
    for step in range(1, n_codes + 1):
        code = step if step < n_codes else 0
        h, count = sums[BIN_SIZE * code + 1], sums[BIN_SIZE * code + 2]
        if count > 0 and h > 0 and h * rows_per_hessian >= rules.min_category_rows:
            codes[n], means[n] = code, sums[BIN_SIZE * code] / (h + rules.cat_smooth)
            n += 1
    # Counting needs no branches. Of equal means the later comes first, as in scikit-learn on Linux.
    for i in range(n):
        rank, mean = 0, means[i]
        for j in range(n):
            rank += (means[j] < mean) | ((means[j] == mean) & (j > i))
        ranking[rank] = codes[i]
    return n


@_kernel
def _scan(
    sums: Pointer, column: int, columns: Columns, leaf: Any, rules: Rules, ranking: Pointer
) -> None:
    """Record one column's best split in `leaf`, if it beats the one there.

    Bins join one side in turn, from the low end and then from the high end. For numbers, the first
    pass sends missing values right and the second sends them left. With `always_scans_up`, that
    one starts from the missing values, at the low end again.
    """
    n_codes, nominal = columns.n_codes[column], columns.nominal[column] > 0
    n, l2 = leaf.stop - leaf.start, rules.l2
    if nominal:
        n_ranked = _rank_categories(sums, n_codes, leaf, rules, ranking)
        n_up = (n_ranked + 1) // 2 if n_ranked > 1 else 0
        n_down, l2 = n_up - 1, l2 + rules.cat_l2
    else:
        n_ranked = n_up = n_codes - 1
        n_down = n_up - 1 if columns.has_missing[column] else 0
    goes_up_again = rules.always_scans_up and not nominal
    best_gain, best_steps, best_down = 0.0, 0, 0
    best_g = best_h = best_n = 0.0
    loss = leaf.g * leaf.value
    for down in range(2):
        g = h = count = 0.0
        from_top = down and not goes_up_again
        if down and goes_up_again:
            g, h, count = sums[0], sums[1], sums[2]
        for step in range(n_down if down else n_up):
            place = n_ranked - 1 - step if from_top else step
            at = BIN_SIZE * (np.int64(ranking[place]) if nominal else place + 1)
            g, h, count = g + sums[at], h + sums[at + 1], count + sums[at + 2]
            if count < rules.min_rows or h < MIN_HESSIAN:
                continue
            g_rest, h_rest = leaf.g - g, leaf.h - h
            if n - count < rules.min_rows or h_rest < MIN_HESSIAN:
                break
            side, rest = g * (g / (h + l2 + 1e-15)), g_rest * (g_rest / (h_rest + l2 + 1e-15))
            is_right = from_top and not nominal
            gain = loss + rest + side if is_right else loss + side + rest
            if gain > best_gain:
                best_gain, best_steps, best_down, best_n = gain, step + 1, down, count
                best_g, best_h = (g_rest, h_rest) if is_right else (g, h)
    if best_steps == 0 or best_gain < leaf.gain:
        return
    if best_gain == leaf.gain and columns.precedence[column] > columns.precedence[leaf.column]:
        return
    leaf.gain, leaf.column, leaf.g_left, leaf.h_left = best_gain, column, best_g, best_h
    left = _at(leaf.left, 0)
    # The bits below `limit` are set: for numbers those of the low bins, for categories none.
    from_top = best_down and not goes_up_again
    limit = 0 if nominal else n_codes - best_steps if from_top else best_steps + 1
    for byte in range(32):
        bits = limit - 8 * byte
        left[byte] = 255 if bits >= 8 else (1 << bits) - 1 if bits > 0 else 0
    if nominal:
        for step in range(best_steps):
            code = np.int64(ranking[n_ranked - 1 - step if best_down else step])
            left[code >> 3] |= 1 << (code & 7)
    if not columns.has_missing[column]:
        left[0] = left[0] & 254 | (2 * best_n > n)
    elif not nominal:
        left[0] = left[0] & 254 | best_down


@_kernel
def _find_split(
    leaf: Any,
    sibling: Any,
    g: Pointer,
    h: Pointer,
    columns: Columns,
    rules: Rules,
    scratch: Scratch,
) -> None:
    """Make a leaf's histograms and find its best split.

    If `sibling` is another leaf, the slot holds their parent's histograms, and the sibling's rows
    are taken out: by its own histograms, or one by one if it was too small to need any.
    """
    drawn, bounds, ordered, is_kept = (
        scratch.drawn,
        scratch.bounds,
        scratch.ordered,
        scratch.is_kept,
    )
    rows, n_rows = _at(scratch.rows, sibling.start), sibling.stop - sibling.start
    is_fresh = sibling.start == leaf.start
    by_rows = is_fresh | (n_rows < 2 * rules.min_rows)
    if by_rows:
        sign = np.float32(1.0 if is_fresh else -1.0)
        for i in range(n_rows):
            row = rows[i]
            _store_row(ordered, LANES * i, sign * g[row], sign * h[row], sign)
    n_packs, pack_step = scratch.n_packs, scratch.pack_size * is_kept
    zero, top = _repeat(0.0), 0.0
    # The first round makes and screens every pack. The second scans the columns that may win.
    for is_final in range(2):
        for number in range(n_packs):
            first = LANES * number
            pack = _at(drawn, first)
            n_codes = columns.n_codes[pack[0]]
            is_wanted, has_missing, has_numbers = not is_final, False, False
            for lane in range(LANES):
                column = pack[lane]
                n_codes = columns.n_codes[column] if columns.n_codes[column] > n_codes else n_codes
                has_missing |= columns.has_missing[column] > 0
                has_numbers |= not columns.nominal[column]
                is_wanted |= bounds[first + lane] >= top
            if not is_wanted:
                continue
            histogram = _at(scratch.histograms, (leaf.slot * n_packs + number) * pack_step)
            if not (is_final and is_kept):
                if is_fresh:
                    for i in range(BIN_SIZE * n_codes):
                        histogram[i] = 0.0
                if by_rows:
                    _fill(histogram, columns, pack, rules.n_drawn - first, rows, n_rows, ordered)
                else:
                    taken = _at(scratch.histograms, (sibling.slot * n_packs + number) * pack_step)
                    for i in range(0, BIN_SIZE * n_codes, LANES):
                        _store(histogram, i, _load(histogram, i) - _load(taken, i))
            if not is_final:
                best = zero
                for start in range(1 - has_missing, 2 * has_numbers):
                    best = _screen(histogram, start, n_codes, leaf, rules, best)
                _store(bounds, first, best)
            for lane in range(LANES):
                column = pack[lane]
                nominal = columns.nominal[column] > 0
                if nominal or first + lane >= rules.n_drawn:
                    bounds[first + lane] = -1.0
                if first + lane >= rules.n_drawn:
                    continue
                if bounds[first + lane] >= top if is_final else nominal:
                    sums = _at(histogram, LANES * lane)
                    _scan(sums, column, columns, leaf, rules, scratch.ranking)
        # A gain within rounding of nothing would give both sides the same value.
        unsplit = -leaf.g * leaf.value
        for i in range(LANES * n_packs):
            top = bounds[i] if bounds[i] > top else top
        if top <= unsplit * (1 + _ROUNDING) or top < (unsplit + leaf.gain) * (1 - _ROUNDING):
            return
        top *= 1 - _ROUNDING


@_kernel
def _partition(leaf: Any, columns: Columns, scratch: Scratch) -> int:
    """Put first, in order, the leaf's rows that its split sends left. Return where they end."""
    rows, n = _at(scratch.rows, leaf.start), leaf.stop - leaf.start
    codes, left = _at(columns.codes, leaf.column * columns.n_rows), _at(leaf.left, 0)
    spare, goes_left, n_left = scratch.spare, scratch.goes_left, 0
    for code in range(columns.n_codes[leaf.column]):
        goes_left[code] = (left[code >> 3] >> (code & 7)) & 1
    for i in range(n):
        row = rows[i]
        step = goes_left[codes[row]]
        rows[n_left] = spare[i - n_left] = row
        n_left += step
    right = _at(rows, n_left)
    for i in range(n - n_left):
        right[i] = spare[i]
    return leaf.start + n_left  # type: ignore[no-any-return]


@_kernel
def grow(
    trees: Array,
    gradients: Array,
    hessians: Array,
    raw: Floats,
    training: Columns,
    rules: Rules,
    memory: Scratch,
    leaves: Array,
) -> None:
    """Grow one tree for each output, best leaf first, and add its values to `raw`."""
    columns, scratch = _with_pointers(training), _with_pointers(memory)
    (n_trees, most_leaves), rows, n = trees.shape, scratch.rows, columns.n_rows
    for k in range(n_trees):
        g, h, out, root = _at(gradients, k * n), _at(hessians, k * n), _at(raw, k * n), leaves[0]
        g_sum = h_sum = 0.0
        for i in range(n):
            rows[i] = i
            g_sum, h_sum = g_sum + g[i], h_sum + h[i]
        root.start, root.stop, root.depth, root.slot = 0, n, 0, 0
        root.g, root.h, root.value, root.gain = g_sum, h_sum, 0.0, 0.0
        small, large, n_leaves = root, root, 1
        while n_leaves < most_leaves:
            for turn in range(2 if n_leaves > 1 else 1):
                leaf = large if turn else small
                is_large = leaf.stop - leaf.start >= 2 * rules.min_rows
                if is_large and leaf.depth < rules.max_depth:
                    sibling = small if scratch.is_kept else leaf
                    _find_split(leaf, sibling, g, h, columns, rules, scratch)
            best, left = 0, root
            for i in range(n_leaves):
                leaf = leaves[i]
                if leaf.gain > left.gain:
                    best, left = i, leaf
            right, node = leaves[n_leaves], trees[k, n_leaves]
            if left.gain <= 0:
                node.parent = -1
                break
            node.parent, node.column, node.gain = best, left.column, left.gain
            bits, copy = _at(left.left, 0), _at(node.left, 0)
            for i in range(32):
                copy[i] = bits[i]
            start, stop, middle = left.start, left.stop, _partition(left, columns, scratch)
            left.stop, right.start, right.stop = middle, middle, stop
            right.g, right.h = left.g - left.g_left, left.h - left.h_left
            left.g, left.h = left.g_left, left.h_left
            left.value = -left.g / (left.h + rules.l2 + 1e-15)
            right.value = -right.g / (right.h + rules.l2 + 1e-15)
            left.gain = right.gain = 0.0
            left.depth = right.depth = left.depth + 1
            small, large = (left, right) if middle - start < stop - middle else (right, left)
            large.slot, small.slot = left.slot, n_leaves
            n_leaves += 1
        for i in range(n_leaves):
            leaf = leaves[i]
            value = trees[k, i].value = leaf.value * rules.learning_rate
            for place in range(leaf.start, leaf.stop):
                out[rows[place]] += value


@_kernel
def predict(trees: Array, codes: Array, raw: Floats, leaf_numbers: Array) -> None:
    """Add the values of `trees`, which take the outputs in turn, to `raw`.

    `leaf_numbers` is working memory, by row. A split passes over all rows for each run of codes
    that goes right, since a vector instruction compares dozens of small numbers at once.
    """
    (n_trees, most_leaves), (n_outputs, n) = trees.shape, raw.shape
    leaf_of, narrow = _at(leaf_numbers, 0), leaf_numbers.dtype.type
    for t in range(n_trees):
        for i in range(n):
            leaf_of[i] = 0
        for number in range(1, most_leaves):
            node = trees[t, number]
            if node.parent < 0:
                break
            parent, child, first = narrow(node.parent), narrow(number), 1
            column, left = _at(codes, node.column * n), _at(node.left, 0)
            # The missing values come last, where a byte wraps round, so numbers have one run.
            for stop in range(1, _N_CODES + 2):
                if stop <= _N_CODES and not (left[np.uint8(stop) >> 3] >> (stop & 7)) & 1:
                    continue
                low, span = np.uint8(first), np.uint8(stop - 1 - first)
                for i in range(n if first < stop else 0):
                    goes_right = (leaf_of[i] == parent) & (np.uint8(column[i] - low) <= span)
                    leaf_of[i] = child if goes_right else leaf_of[i]
                first = stop + 1
        out = _at(raw, t % n_outputs * n)
        for i in range(n):
            out[i] += trees[t, leaf_of[i]].value
