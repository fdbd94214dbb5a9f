"""Small made-up tables in which the useful columns are known.

The first five are the cases of Guyon and Elisseeff (2003), where a column's relevance and its
usefulness differ.
"""

import numpy as np
import pandas as pd

from tamiz.utils.arrays import Floats, Ints
from tamiz.utils.errors import check_count

__all__ = [
    "make_complementary",
    "make_copy",
    "make_redundant",
    "make_trunk",
    "make_useless_alone",
    "make_xor",
]

_Seed = int | np.random.Generator | np.random.RandomState | None
_Data = tuple[pd.DataFrame, pd.Series]


def make_copy(n_rows: int = 500, *, n_noise: int = 0, random_state: _Seed = 0) -> _Data:
    """A relevant column, ``signal``, and its perfect ``copy``, which adds nothing.

    Parameters
    ----------
    n_rows : int, default=500
        At least 4.
    n_noise : int, default=0
        How many standard normal columns to add, named ``noise_1``, ``noise_2``, ...
    random_state : int, Generator, RandomState or None, default=0
        None gives other rows each time.

    Returns
    -------
    X : DataFrame
        ``signal`` and ``copy``, then the noise.
    y : Series
        Two equally common classes, 0 and 1.

    See Also
    --------
    make_redundant : Columns that nearly repeat each other.

    References
    ----------
    Guyon and Elisseeff (2003). An introduction to variable and feature selection.

    Examples
    --------
    >>> X, y = make_copy(n_noise=1)
    >>> list(X.columns), X["copy"].equals(X["signal"])
    (['signal', 'copy', 'noise_1'], True)
    """
    rng, y = _classes(n_rows, random_state)
    signal = _sign(y) + rng.normal(size=n_rows)
    return _with_noise({"signal": signal, "copy": signal}, y, n_noise, rng)


def make_redundant(n_rows: int = 500, *, n_noise: int = 0, random_state: _Seed = 0) -> _Data:
    """Two relevant columns, ``first`` and ``second``, of which either adds little to the other.

    Within a class they vary along the line between the class centres.

    Parameters
    ----------
    n_rows : int, default=500
        At least 4.
    n_noise : int, default=0
        How many standard normal columns to add, named ``noise_1``, ``noise_2``, ...
    random_state : int, Generator, RandomState or None, default=0
        None gives other rows each time.

    Returns
    -------
    X : DataFrame
        ``first`` and ``second``, then the noise.
    y : Series
        Two equally common classes, 0 and 1.

    See Also
    --------
    make_complementary : Correlated columns that are both needed.

    References
    ----------
    Guyon and Elisseeff (2003). An introduction to variable and feature selection.

    Examples
    --------
    >>> X, y = make_redundant()
    >>> round(float(X[y == 0].corr().loc["first", "second"]), 1)
    1.0
    """
    rng, y = _classes(n_rows, random_state)
    along, across = _sign(y) + rng.normal(size=n_rows), rng.normal(0, 0.05, n_rows)
    return _with_noise({"first": along + across, "second": along - across}, y, n_noise, rng)


def make_complementary(n_rows: int = 500, *, n_noise: int = 0, random_state: _Seed = 0) -> _Data:
    """Two highly correlated columns, ``first`` and ``second``, far better together than apart.

    Within a class they vary across the line between the class centres.

    Parameters
    ----------
    n_rows : int, default=500
        At least 4.
    n_noise : int, default=0
        How many standard normal columns to add, named ``noise_1``, ``noise_2``, ...
    random_state : int, Generator, RandomState or None, default=0
        None gives other rows each time.

    Returns
    -------
    X : DataFrame
        ``first`` and ``second``, then the noise.
    y : Series
        Two equally common classes, 0 and 1.

    See Also
    --------
    make_redundant : Correlated columns of which one is enough.

    References
    ----------
    Guyon and Elisseeff (2003). An introduction to variable and feature selection.

    Examples
    --------
    >>> X, y = make_complementary()
    >>> float(((X["first"] > X["second"]) == y).mean()) > 0.99
    True
    """
    rng, y = _classes(n_rows, random_state)
    along, across = 0.3 * _sign(y) + rng.normal(0, 0.1, n_rows), _alike_in_both(y, rng)
    return _with_noise({"first": across + along, "second": across - along}, y, n_noise, rng)


def make_useless_alone(n_rows: int = 500, *, n_noise: int = 0, random_state: _Seed = 0) -> _Data:
    """A noisy ``signal``, and its ``background``, which is useless alone and cancels the noise.

    Parameters
    ----------
    n_rows : int, default=500
        At least 4.
    n_noise : int, default=0
        How many standard normal columns to add, named ``noise_1``, ``noise_2``, ...
    random_state : int, Generator, RandomState or None, default=0
        None gives other rows each time.

    Returns
    -------
    X : DataFrame
        ``signal`` and ``background``, then the noise.
    y : Series
        Two equally common classes, 0 and 1.

    See Also
    --------
    make_xor : Both columns are useless alone.

    References
    ----------
    Guyon and Elisseeff (2003). An introduction to variable and feature selection.

    Examples
    --------
    >>> X, y = make_useless_alone()
    >>> float(((X["signal"] > X["background"]) == y).mean()) > 0.98
    True
    """
    rng, y = _classes(n_rows, random_state)
    background = _alike_in_both(y, rng)
    signal = 0.5 * _sign(y) + background + rng.normal(0, 0.2, n_rows)
    return _with_noise({"signal": signal, "background": background}, y, n_noise, rng)


def make_xor(n_rows: int = 500, *, n_noise: int = 0, random_state: _Seed = 0) -> _Data:
    """Two columns, ``first`` and ``second``, useless alone, that together separate the classes.

    The rows fall in four clusters, and class 1 has the two where the columns' signs differ.

    Parameters
    ----------
    n_rows : int, default=500
        At least 4.
    n_noise : int, default=0
        How many standard normal columns to add, named ``noise_1``, ``noise_2``, ...
    random_state : int, Generator, RandomState or None, default=0
        None gives other rows each time.

    Returns
    -------
    X : DataFrame
        ``first`` and ``second``, then the noise.
    y : Series
        Two equally common classes, 0 and 1.

    See Also
    --------
    make_useless_alone : Only one column is useless alone.

    References
    ----------
    Guyon and Elisseeff (2003). An introduction to variable and feature selection.

    Examples
    --------
    >>> X, y = make_xor()
    >>> float(((X["first"] * X["second"] < 0) == y).mean()) > 0.99
    True
    """
    rng, y = _classes(n_rows, random_state)
    side = np.empty(n_rows)
    for rows in (y == 0, y == 1):
        side[rows] = _sign(rng.permutation(rows.sum()) % 2)
    first, second = np.array([side, -side * _sign(y)]) + rng.normal(0, 0.3, (2, n_rows))
    return _with_noise({"first": first, "second": second}, y, n_noise, rng)


def make_trunk(n_rows: int = 60, n_columns: int = 500, *, random_state: _Seed = 0) -> _Data:
    """Trunk's example of peaking: every column helps, yet a model trained on too many is worse.

    Column ``xi``, from ``x1`` on, is normal with variance 1 and mean ``+-1 / sqrt(i)`` by class.

    Parameters
    ----------
    n_rows : int, default=60
        At least 4.
    n_columns : int, default=500
        Each is weaker than the one before.
    random_state : int, Generator, RandomState or None, default=0
        None gives other rows each time.

    Returns
    -------
    X : DataFrame
        ``x1``, ``x2``, ...
    y : Series
        Two equally common classes, 0 and 1.

    See Also
    --------
    tamiz.assess : Scores a selection on rows that it has not seen.

    References
    ----------
    Trunk (1979). A problem of dimensionality: a simple example.

    Examples
    --------
    >>> X, y = make_trunk(10_000, 4)
    >>> X[y == 1].mean().round(1).tolist()
    [1.0, 0.7, 0.6, 0.5]
    """
    check_count("n_columns", n_columns)
    rng, y = _classes(n_rows, random_state)
    numbers = np.arange(1, n_columns + 1)
    values = _sign(y)[:, None] / np.sqrt(numbers) + rng.normal(size=(n_rows, n_columns))
    return pd.DataFrame(values, columns=[f"x{i}" for i in numbers]), pd.Series(y, name="class")


def _classes(n_rows: int, random_state: _Seed) -> tuple[np.random.Generator, Ints]:
    """A generator, and equally many zeros and ones in a random order."""
    check_count("n_rows", n_rows, least=4)
    if isinstance(random_state, np.random.RandomState):
        random_state = int(random_state.randint(2**31))
    rng = np.random.default_rng(random_state)
    return rng, rng.permutation(n_rows) % 2


def _sign(y: Ints) -> Floats:
    return 2.0 * y - 1


def _alike_in_both(y: Ints, rng: np.random.Generator) -> Floats:
    """Standard normal values, centred in each class so that no sample tells them apart by luck."""
    values = rng.normal(size=len(y))
    for rows in (y == 0, y == 1):
        values[rows] -= values[rows].mean()
    return values


def _with_noise(
    columns: dict[str, Floats], y: Ints, n_noise: int, rng: np.random.Generator
) -> _Data:
    check_count("n_noise", n_noise, least=0)
    values = np.column_stack([*columns.values(), rng.normal(size=(len(y), n_noise))])
    names = [*columns, *(f"noise_{number}" for number in range(1, n_noise + 1))]
    return pd.DataFrame(values, columns=names), pd.Series(y, name="class")
