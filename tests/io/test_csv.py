import csv
import gzip
import io
import sys
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tamiz.io import csv as delimited
from tamiz.io import read_file
from tamiz.io import rows as delimited_rows
from tamiz.utils.errors import InputError, TamizWarning


def text(frame, **settings):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | settings)


def edited(frame, edit):
    return "".join(edit(line) + "\n" for line in text(frame).splitlines())


SAME = {
    "clean": text,
    "semicolons": lambda f: text(f, sep=";"),
    "decimal commas": lambda f: text(f, sep=";", decimal=","),
    "tabs": lambda f: text(f, sep="\t"),
    "tabs and decimal commas": lambda f: text(f, sep="\t", decimal=","),
    "bars": lambda f: text(f, sep="|"),
    "crlf": lambda f: text(f, lineterminator="\r\n"),
    "cr": lambda f: text(f).replace("\n", "\r"),
    "no last line end": lambda f: text(f).rstrip(),
    "blank lines at the end": lambda f: text(f) + "\n\n",
    "all quoted": lambda f: text(f, quoting=csv.QUOTE_ALL),
    "mark": lambda f: "\ufeff" + text(f),
    "sep line": lambda f: "sep=:\n" + text(f, sep=":"),
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "spaces": lambda f: text(f, sep="\t").replace("\t", " \t ").replace('" \t', '"\t'),
    "decomposed accents": lambda f: text(f).replace("á", "a\u0301", 1),
    "day first": lambda f: text(f, date_format="%d/%m/%Y"),
    "month first": lambda f: text(f, date_format="%m/%d/%Y"),
    "dotted dates": lambda f: text(f, date_format="%d.%m.%Y"),
    "month names": lambda f: text(f, date_format="%B %d, %Y"),
} | {
    f"gaps as {marker}": lambda f, marker=marker: text(f, na_rep=marker)
    for marker in ("NA", "N/A", "NaN", "#N/A", "?", " ? ")
}
NOTED = {
    "title": (lambda f: "Survey of 2024\n\n" + text(f), "title"),
    "padded title": (lambda f: "Survey,,,,,\nMade:,today,,,,\n,,,,,\n" + text(f), "title"),
    "title with a comma": (lambda f: "Survey, 2024\n" + text(f, sep=";", decimal=","), "title"),
    "comment": (lambda f: "# a, b, c, d, e, f, g, h, i\n" + text(f), "title"),
    "empty rows": (lambda f: text(f).replace("\nLi", "\n\n  \n,,,,,\nLi"), "3 empty row"),
    "bare separators": (lambda f: text(f) + ",,,,,\n", "1 empty row"),
    "trailing separator": (lambda f: edited(f, lambda line: line + ","), "empty column"),
    "trailing on rows only": (
        lambda f: text(f).replace("\n", ",\n").replace(",\n", "\n", 1),
        "empty",
    ),
    "leading empty column": (lambda f: edited(f, lambda line: "," + line), "empty column"),
    "write.csv": (lambda f: text(f, index=True), "row names"),
    "write.table": (
        lambda f: text(f, index=True, index_label=False, quoting=csv.QUOTE_ALL),
        "row names",
    ),
    "quoted decimal commas": (lambda f: text(f, decimal=","), "decimal marks"),
}


@pytest.mark.parametrize("way", SAME)
def test_ordinary_ways_to_save_give_the_clean_table(read, mixed, way):
    source = read(SAME[way](mixed))
    assert_frame_equal(source.frame, mixed)
    assert source.notes == []


@pytest.mark.parametrize("way", NOTED)
def test_what_is_skipped_is_noted(read, mixed, way):
    save, note = NOTED[way]
    source = read(save(mixed))
    assert_frame_equal(source.frame, mixed)
    assert len(source.notes) == 1
    assert note in source.notes[0]


def test_standard_input_may_be_gzipped(monkeypatch, mixed):
    piped = io.BytesIO(gzip.compress(text(mixed).encode()))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(piped))
    assert_frame_equal(read_file("-").frame, mixed)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(read, mixed, encoding):
    data = text(mixed).encode(encoding)
    with pytest.raises(InputError, match="`encoding`"):
        read(data)
    assert_frame_equal(read(data, encoding=encoding).frame, mixed)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n7,8,9\n", "Line 3 has 2 cell.*`skip_rows='3-3'`"),
        ("a,b,c\n1,2,3,4\n4,5,6\n7,8,9\n", "Line 2 has 4 cell"),
        ("a,b,c\n1,2,3\n4,5,6,7\n7,8\n1,2,3\n", "Line 3 has 4 cell"),
        ('a,b,c\n1,"x\ny",3\n4,"p,q"\n7,z,9\n', "Line 4 has 2 cell"),
        ("a,b\n1.5,2,3\n4.5,5,6\n", "header on line 1 has 2 name"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "Line 2 opens a quote"),
        ("a,b\n" + "1,x\n" * 60 + '2,"y', "Line 62 opens a quote"),
        ("a,b\n", "no rows"),
        ("Title\na,b,c\n", "no header with rows"),
        ("", "no rows"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-6], "damaged or cut short"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_unquoted_row_names_without_a_header_cell_get_a_warning(read):
    with pytest.warns(TamizWarning, match="taken for a row name"):
        assert read("a,b\nr1,2,3\nr2,5,6\n").frame.to_dict("list") == {"a": [2, 5], "b": [3, 6]}


def test_a_nameless_column_of_data_is_kept(read):
    source = read(",b,,c,d\n1.5,2,x,0,1\n2.5,5,y,1,0\n")
    assert list(source.frame) == ["column1", "b", "column3", "c", "d"]
    assert "no name" in source.notes[0]


@pytest.mark.parametrize(
    "content", ["5.1,3.5,setosa\n4.9,3.0,setosa\n6.3,3.3,virginica\n", "p,x,s\ne,x,s\np,b,y\n"]
)
def test_a_missing_header_is_noticed(read, content):
    with pytest.warns(TamizWarning, match="`header=False`"):
        read(content)
    frame = read(content, header=False).frame
    assert list(frame) == ["column1", "column2", "column3"]
    assert len(frame) == 3


def test_skip_rows_takes_a_count_or_ranges(read):
    content = "one,two,three\nmass,speed,y\nkg,m/s,\n1,2,a\n3,4,b\n5,6,a\nthe end\n"
    assert len(read(content[:-8], skip_rows=1, nominal=["mass", "speed"]).frame) == 4
    with pytest.raises(InputError, match=r"line 3 has 'kg'.*`skip_rows='1-1,3-3,7-7'`"):
        read(content, skip_rows="1-1,7-7")
    source = read(content, skip_rows="1-1,3-3,7-7")
    assert source.frame["speed"].tolist() == [2, 4, 6]
    assert source.notes == []


@pytest.mark.parametrize("sample", [None, 100])
@pytest.mark.parametrize(
    ("odd_rows", "advice"),
    [('Age,"Are you:\n\nan adult?"\nid1,id2\n', "2-5"), ('1,"two\nlines",3\n', "2-3")],
)
def test_the_advised_lines_are_whole_rows(read, odd_rows, advice, sample):
    content = f"age,ok\n{odd_rows}" + "".join(f"{age},{'ab'[age % 2]}\n" for age in range(20))
    with pytest.raises(InputError, match=f"`skip_rows='{advice}'`"):
        read(content, sample=sample)
    assert read(content, skip_rows=advice).frame["age"].tolist() == list(range(20))


@pytest.mark.parametrize(
    ("names", "is_data"),
    [
        (range(1100, 1112, 2), False),
        ([7157, 672, 4609, 1956, 5728, 25], False),
        (range(6), False),
        ([3, 1, 4, 9, 5, 2], True),
    ],
)
def test_numbers_as_names_get_a_warning_only_if_they_could_be_a_row(read, names, is_data):
    values = np.random.default_rng(0).integers(10, size=(30, 6))
    content = pd.DataFrame(values, columns=list(names)).to_csv(index=False)
    with pytest.warns(TamizWarning, match="looks like data") if is_data else nullcontext():
        assert list(read(content).frame) == list(map(str, names))


def test_a_row_of_totals_gets_a_warning(read):
    with pytest.warns(TamizWarning, match="'Total'.*`skip_rows='4-4'`"):
        read("who,x\nann,1\nbob,2\nTotal,3\n")
    with pytest.warns(TamizWarning, match="'Total'.*`skip_rows='4-4'`"):
        read("year,x\n2023,1\n2024,2\nTotal,3\n", text_as_na=True)


@pytest.mark.parametrize("sep", [None, "space"])
@pytest.mark.parametrize(
    "content",
    [
        '  a   b  y \n  1 2.5  u\n 10 3.5  "v w"  \n',
        'a b y\n1   2.5\tu\n10  3.5\t"v w"\n',
        'a   b\ty\n1   2.5\tu\n10  3.5\t"v w"\n',
        'a b y\n1 2,5 u\n10 3,5 "v w"\n',
        '"a" "b" "y"\n"1" 1 2.5 "u"\n"2" 10 3.5 "v w"\n',
    ],
    ids=["aligned", "tab in the rows", "tab everywhere", "decimal commas", "write.table"],
)
def test_runs_of_spaces_and_tabs_are_a_separator(read, content, sep):
    frame = read(content, sep=sep).frame
    assert frame.to_dict("list") == {"a": [1, 10], "b": [2.5, 3.5], "y": ["u", "v w"]}


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("full name\tage\nAnn Lee\t3\nBo Li\t4\n", ["full name", "age"]),
        ("net pay\tage\n1 200\t3\n2 400\t4\n", ["net pay", "age"]),
        ("a, b, c\n1, 2, 3\n4, 5, 6\n", ["a", "b", "c"]),
        ("Three more words\na, b, c\n1, 2, 3\n4, 5, 6\n", ["a", "b", "c"]),
        ("city\nNew York\nLos Angeles\nSan Jose\n", ["city"]),
    ],
)
def test_spaces_inside_cells_are_no_separator(read, content, names):
    assert list(read(content).frame) == names


def test_repeated_names_are_told_apart_by_position(read):
    source = read("a,b,a\n1,2,3\n4,5,6\n")
    assert source.frame.iloc[0].to_dict() == {"a_column1": 1, "b": 2, "a_column3": 3}
    assert "'a_column1', 'a_column3'" in source.notes[0]
    for ask in (lambda: source.target("a"), lambda: read("a,b,a\n1,2,3\n", columns=["a"])):
        with pytest.raises(InputError, match="More than one column is named 'a'"):
            ask()
    with pytest.warns(TamizWarning, match="`header=False`"):
        read("1,1,0\n2,3,1\n4,5,0\n")


def test_chunks_that_disagree_on_a_type_lose_nothing(read):
    filler, n_early = ",0" * 1000, 1100  # pandas parses 1,024 such rows at a time
    header = "code,n,late,flag,both" + "".join(f",c{at}" for at in range(1000))
    early = [f"{7 + at % 2:03}" for at in range(n_early)]
    rows = "".join(f"{code},1,,true,true{filler}\n" for code in early)
    rows += f"x,2.5,u,,2{filler}\n" * n_early
    with pytest.warns(TamizWarning, match="'code' holds numbers"):
        frame = read(
            f"{header}\n{rows}", nominal="flag", columns=["code", "n", "late", "flag"]
        ).frame
    assert frame["code"].tolist() == early + ["x"] * n_early
    assert frame["n"].tolist() == [1] * n_early + [2.5] * n_early
    assert frame["late"].count() == frame["flag"].count() == n_early
    parsed = delimited_rows.parse((f"true{filler}\n" * 1024 + f"2{filler}\n").encode(), ",", 1001)
    assert parsed[0].tolist() == ["true"] * 1024 + ["2"]


@pytest.mark.parametrize("way", [*SAME, *NOTED, "late spaces", "late empty row"])
def test_a_large_file_is_read_as_a_small_one_is(read, monkeypatch, mixed, tmp_path, way):
    tall = pd.concat([mixed] * 14, ignore_index=True)
    late = {
        "late spaces": lambda f: text(f[["age", "outcome"]]) + '1, "no"\n',
        "late empty row": lambda f: text(f) + ",,,,,\n" + text(f, header=False),
    }
    content = (SAME | {name: own[0] for name, own in NOTED.items()} | late)[way](tall)
    small = read(content)
    monkeypatch.setattr(delimited, "_LARGE_BYTES", 0)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 100)
    large = read(content)
    assert_frame_equal(large.frame, small.frame)
    assert large.notes == small.notes
    assert_frame_equal(*(own.output(list(own.frame), True).values for own in (large, small)))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("1\n", "Line 72 has 1 cell"),
        ("1,x,2\n", "Line 72 has 3 cell"),
        ("<1,x\n", "line 72 has '<1'"),
        ("1,x\0y\n", "NUL"),
    ],
)
def test_a_late_fault_in_a_large_file_is_named(read, monkeypatch, last, message):
    monkeypatch.setattr(delimited, "_LARGE_BYTES", 0)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 10)
    with pytest.raises(InputError, match=message):
        read("a,b\n" + "1,x\n" * 70 + last)


@pytest.mark.parametrize("seed", range(12))
def test_the_quick_count_finds_each_ragged_row_that_the_csv_module_does(read, monkeypatch, seed):
    monkeypatch.setattr(delimited_rows, "BLOCK_BYTES", 30)
    rng = np.random.default_rng(seed)
    words = ["a", "b,c", 'd"e', "f;g", ",", "h\ni"][: 5 + seed % 2]
    rows = [list(rng.choice(words, 4)) for _ in range(70)]
    buffer = io.StringIO()
    csv.writer(buffer).writerows([list("wxyz"), *rows])
    assert_frame_equal(
        read(buffer.getvalue()).frame, pd.DataFrame(rows, columns=list("wxyz")).map(str)
    )
    csv.writer(buffer).writerows([rows[0][:3], [*rows[1], "a"]][:: rng.choice([1, -1])])
    with pytest.raises(InputError, match=r"has [35] cell"):
        read(buffer.getvalue())


@pytest.mark.parametrize(("width", "found"), [(3, 259), (255, 511), (256, 512), (300, 44)])
def test_a_row_that_is_off_by_a_multiple_of_256_cells_is_found(read, width, found):
    header = ",".join(f"c{column}" for column in range(width))
    rows = [",".join("1" * count) for count in [width] * 60 + [found]]
    with pytest.raises(InputError, match=f"Line 62 has {found} cell"):
        read("\n".join([header, *rows]))


@pytest.mark.parametrize("usual", ["1.5", "7", "word"])
@pytest.mark.parametrize("n_repeats", [0, 1, 30])
def test_joining_a_wide_tables_columns_keeps_their_values_and_types(usual, n_repeats, monkeypatch):
    others = [["a", "9007199254740993", "True", "2.5"], ["b", "2", "", ""]]
    lines = [[*row * n_repeats, *[usual] * 300, *row[:n_repeats]] for row in others]
    source, width = "\n".join(map(",".join, lines)).encode(), len(lines[0])
    joined = delimited_rows.parse(source, ",", width, na_values=[""])
    monkeypatch.setattr(delimited_rows, "_JOINED", np.inf)
    assert_frame_equal(
        joined, delimited_rows.parse(source, ",", width, na_values=[""]), check_exact=True
    )
