"""What the plots and the report share: colours, plain axes, and checks of their arguments."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from matplotlib.axes import Axes
from matplotlib.legend import Legend
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from tamiz.engine.result import Result
from tamiz.reporting.wording import is_share
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.display import score_name
from tamiz.utils.errors import InputError

INK = "#1c2530"
MUTED = "#5d6975"
FAINT = "#aab3bc"
MAIN, CAUTION = "#0b6aa8", "#c8590a"
# After Okabe and Ito, for colour-blind readers; the markers tell the classes apart in grey too.
CLASS_COLOURS = (
    *(MAIN, "#e08a00", "#009e73", "#cc79a7", "#56b4e9"),
    *("#b23b00", "#6a4fb3", INK, "#9aa800", "#8c6d46"),
)
CLASS_MARKERS = "o^sDvP<X>*"
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}

_WIDE_SPAN, _ROUND = 30, (1, 2, 5, 10)
_LEGEND_LETTERS, _HANDLE_LETTERS = 66, 6

Kind = TypeVar("Kind")


def plain_axes(ax: Axes | None, grid: Any = "y") -> Axes:
    """The axes given, or new ones in pyplot, with a light frame."""
    if ax is None:
        from matplotlib import pyplot  # the report never needs it, nor a display

        ax = pyplot.subplots(layout="constrained")[1]
    elif not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    if grid:
        ax.grid(True, axis=grid, color=FAINT, alpha=0.3, linewidth=0.8)
    ax.set_axisbelow(True)
    return ax


def label(name: object, most: int = 26) -> str:
    """A name on one line. A long one loses its middle, since names often differ at an end."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def name_rows(ax: Axes, names: Iterable[object]) -> None:
    """Label the heights 0, 1, ... from the top down."""
    labels = [label(name) for name in names]
    ax.set_yticks(range(len(labels)), labels, **AS_TYPED)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)


def legend(ax: Axes, entries: Sequence[tuple[Any, object]]) -> Legend:
    """A legend above the axes, where it hides nothing."""
    names = [label(name, 22) for _, name in entries]
    fitting = _LEGEND_LETTERS // (max(map(len, names)) + _HANDLE_LETTERS)
    columns = math.ceil(len(names) / math.ceil(len(names) / fitting))
    # The names go in afterwards: matplotlib drops an entry that starts with an underscore.
    box = ax.legend(
        [handle for handle, _ in entries], ["-"] * len(entries), loc="lower right",
        bbox_to_anchor=(1, 1), ncols=columns, frameon=False, borderaxespad=0.5, borderpad=0.4,
        handlelength=1.4, handletextpad=0.4, columnspacing=1.1, labelspacing=0.3, fontsize="small",
    )  # fmt: skip
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **AS_TYPED)
    return box


def ring(ax: Axes, x: float, y: float) -> Any:
    ax.margins(0.06, 0.08)
    return ax.plot([x], [y], "o", ms=12, mfc="none", mec=INK, mew=1.3)[0]


def count_axis(ax: Axes, counts: Sequence[float], name: str) -> None:
    """A horizontal axis of whole numbers, logarithmic if they span much."""
    if len(counts) and min(counts) > 0 and max(counts) > _WIDE_SPAN * min(counts):
        ax.set_xscale("log")
        decades = max(counts) > _WIDE_SPAN**2 * min(counts)
        ax.xaxis.set_major_locator(LogLocator(subs=(1,) if decades else (1, 3)))
        ax.xaxis.set_minor_locator(NullLocator())
    else:
        ax.xaxis.set_major_locator(MaxNLocator(8, steps=_ROUND, integer=True, min_n_ticks=1))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
    ax.set_xlabel(name)


def score_axis(axis: Any, scoring: str) -> None:
    if is_share(scoring):
        axis.set_major_locator(MaxNLocator(7, steps=_ROUND))
        axis.set_major_formatter(lambda share, _: f"{100 * share:z.4g}%")
    axis.set_label_text(f"Held-out {label(score_name(scoring), 34)}", **AS_TYPED)


def say_empty(ax: Axes, text: str) -> Axes:
    ax.text(0.5, 0.5, text, ha="center", va="center", color=MUTED, transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    return ax


def expect(name: str, value: object, kind: type[Kind], source: str) -> Kind:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {source}, not {type(value).__name__}.")
    return value


def fitted(name: str, value: object, kind: type[Kind]) -> Kind:
    method = expect(name, value, kind, f"a fitted {kind.__name__}")
    if not is_fitted(method):
        raise InputError(f"The {kind.__name__} is not fitted. Call its fit first.")
    return method


def is_fitted(method: Any) -> bool:
    return bool(method.__sklearn_is_fitted__())


def result_of(selector: object) -> Result:
    return fitted("selector", selector, FeatureSelector).result_
