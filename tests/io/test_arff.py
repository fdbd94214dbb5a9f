from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy.io import arff

from tamiz.io import read_file
from tamiz.utils.errors import InputError
from tests.writing import write_columns, write_frame

WEKA_EXAMPLES = Path("/usr/share/doc/weka/examples")
FULL = r"""% A comment
@RELATION 'a test'
@attribute 'the size' REAL [0,10] % a range, and a comment
@attribute colour{red, 'dark, blue', "?", NA, unused}
@attribute remark string
@attribute day date "dd/MM/yyyy 'at' HH:mm"
@attribute stamp date

@DATA
1.50, red, 'it\'s 5% \n{x}', '02/01/2024 at 03:04', 2024-01-02T03:04:05 % a comment
?,'?',007,?,?,{2.5}
3	NA	x	?	?
{1 'dark, blue', 2 "a b"}, {0.5}
{}
"""
HEADER = "@relation r\n@attribute x numeric\n@attribute y {a,b}\n@data\n"


def test_all_of_the_format(read):
    source = read(FULL, name="no-suffix")
    frame = source.frame
    np.testing.assert_array_equal(frame["the size"], [1.5, np.nan, 3, 0, 0])
    assert frame["colour"].tolist() == ["red", "?", "NA", "dark, blue", "red"]
    assert list(frame["colour"].cat.categories) == ["red", "dark, blue", "?", "NA", "unused"]
    assert frame["remark"].dropna().tolist() == ["it's 5% \n{x}", "007", "x", "a b"]
    assert frame["day"].dropna().tolist() == [pd.Timestamp("2024-01-02 03:04")]
    assert frame["stamp"].dropna().tolist() == [pd.Timestamp("2024-01-02 03:04:05")]
    assert source.weights.tolist() == [1, 2.5, 1, 0.5, 1]


def test_a_copy_keeps_levels_weights_and_spelling(read, tmp_path):
    source = read(FULL)
    write_columns(source, list(source.frame), tmp_path / "copy.arff")
    copy = read_file(tmp_path / "copy.arff")
    assert_frame_equal(copy.frame, source.frame)
    assert copy.weights.tolist() == source.weights.tolist()
    assert "\n1.50,red," in (tmp_path / "copy.arff").read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1,a\n2,c\n", "'y' has 'c' on line 6"),
        (HEADER + "1,a\n<2,b\n", "'x' has '<2' on line 6"),
        (HEADER + "1,a\n2,'b\n", "on line 6"),
        (HEADER + "1,a,b\n", "Line 5 .* 3 value"),
        (HEADER + "{2 a}\n", "Line 5 .* position from 0 to 1"),
        (HEADER + "{0 1,0 2}\n", "Line 5 .* new position"),
        (HEADER + "{0 1\n", "Line 5 .* closing brace"),
        (HEADER + "1,a,{-1}\n", "Line 5 .* weight"),
        (HEADER, "rows of data"),
        (HEADER.replace("numeric", "relational"), "Line 2 .* 'relational'"),
        (HEADER.replace("numeric", "date 'yyyy ww'"), "Line 2 .* 'ww'"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_options_apply(read):
    content = HEADER + "1,a\nnone,b\n-9,c\n"
    frame = read(content, na=["none", "-9", "c"], nominal=["x"]).frame
    assert frame["x"].dropna().tolist() == ["1"]
    assert frame["y"].dropna().tolist() == ["a", "b"]
    assert read(content, columns=["x"], na=["none"]).frame["x"].sum() == -8


@pytest.mark.parametrize("seed", range(30))
def test_random_tables_survive_a_round_trip(tmp_path, seed):
    rng = np.random.default_rng(seed)
    alphabet = list("ab1 ,'\"\\%{}?@\t\n\ré;")

    def words(count):
        return list({"".join(rng.choice(alphabet, rng.integers(0, 5))): 0 for _ in range(count)})

    levels, n = words(6), 12
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n),
            "y": pd.Categorical.from_codes(rng.integers(0, len(levels), n), levels),
            "z": rng.integers(0, 2 * 10**12, n).astype("datetime64[ms]").astype("datetime64[us]"),
        }
    ).mask(rng.random((n, 3)) < 0.2)
    frame.columns = words(30)[:3]
    write_frame(frame, tmp_path / "t.arff")
    assert_frame_equal(read_file(tmp_path / "t.arff").frame, frame, check_exact=True)


@pytest.mark.skipif(not WEKA_EXAMPLES.is_dir(), reason="needs Debian's weka package")
def test_every_example_of_weka_opens():
    paths = sorted(WEKA_EXAMPLES.glob("*.arff"))
    assert len(paths) == 23
    for path in paths:
        lines = [line.strip().lower() for line in path.read_text().split("\n")]
        n_columns = sum(line.startswith("@attribute") for line in lines)
        n_rows = sum(line[:1] not in ("", "%", "@") for line in lines)
        assert read_file(path).frame.shape == (n_rows, n_columns), path.name


def test_the_reference_files_agree_with_scipy(reference):
    paths = sorted((reference / "weka").glob("*.arff"))
    assert len(paths) == 12
    for path in paths:
        frame = read_file(path).frame
        if path.stem == "soybean":  # SciPy trips on a space in one of its label lists.
            assert frame.shape == (683, 36)
            continue
        rows, _ = arff.loadarff(path)
        for (_, ours), name in zip(frame.items(), rows.dtype.names, strict=True):
            if ours.dtype == float:
                np.testing.assert_array_equal(ours, rows[name])
            else:
                theirs = [word.decode().strip("'") for word in rows[name]]
                assert ours.astype(object).fillna("?").tolist() == theirs


def dates(read, pattern, *words):
    rows = "".join(f"'{word}'\n" for word in words)
    return read(f'@relation r\n@attribute d date "{pattern}"\n@data\n{rows}').frame["d"].tolist()


def test_two_digit_years_lie_within_80_years_before_today_and_20_after(read):
    years = [pd.Timestamp.now().year + offset for offset in (-79, 0, 19)]
    found = dates(read, "dd-MM-yy", *(f"01-02-{year % 100:02}" for year in years), "01-02-1900")
    assert found == [pd.Timestamp(year, 2, 1) for year in (*years, 1900)]


@pytest.mark.parametrize(
    ("pattern", "word", "moment"),
    [
        ("yyyy-MM-dd HH:mm:ss.S", "2024-01-02 03:04:05.7", "2024-01-02 03:04:05.007"),
        ("yyyyMMddHHmmssSSS", "20240102030405120", "2024-01-02 03:04:05.12"),
        ("EEE MMM dd HH:mm:ss zzz yyyy", "Tue Jan 02 03:04:05 PST 2024", "2024-01-02 11:04:05"),
        ("d MMMM yyyy h:mm a zzz", "2 March 2024 3:04 PM GMT+05:30", "2024-03-02 09:34"),
    ],
)
def test_fields_of_javas_date_patterns(read, pattern, word, moment):
    assert dates(read, pattern, word) == [pd.Timestamp(moment)]
