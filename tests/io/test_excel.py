import datetime
import io

import openpyxl
import pytest
import xlsxwriter
from pandas.testing import assert_frame_equal

from tamiz.io import base, read_file
from tamiz.utils.errors import InputError, TamizWarning
from tests.writing import write_columns

HOUR = datetime.timedelta(hours=1)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()


@pytest.fixture
def rows(mixed):
    return [list(mixed), *mixed.astype(object).where(mixed.notna(), None).to_numpy().tolist()]


@pytest.mark.parametrize(
    ("edit", "n_notes"),
    [
        (lambda rows: rows, 0),
        (lambda rows: [["Survey"], [], *rows], 1),
        (lambda rows: [*rows[:3], [], [" "], *rows[3:]], 1),
        (lambda rows: [[], *([None, *row] for row in rows)], 1),
        (lambda rows: [[f"r{n}" if n else None, *row] for n, row in enumerate(rows)], 1),
        (lambda rows: [["NA" if c is None else f" {c} " for c in row] for row in rows], 0),
    ],
    ids=["clean", "title", "empty rows", "offset", "row names", "all as text"],
)
def test_ordinary_sheets_give_the_clean_table(read, mixed, rows, edit, n_notes):
    source = read(workbook(data=edit(rows)))
    assert_frame_equal(source.frame, mixed)
    assert len(source.notes) == n_notes


def test_choosing_a_sheet(read, rows):
    data = workbook(about=[["Notes"], ["none"]], train=rows, test=rows[:3], blank=[])
    with pytest.warns(TamizWarning, match="'train', and not 'about', 'test'.*`sheet`"):
        assert len(read(data).frame) == 5
    assert len(read(data, sheet="test").frame) == len(read(data, sheet=3).frame) == 2
    with pytest.raises(InputError, match="Unknown sheet 'other'"):
        read(data, sheet="other")
    with pytest.raises(InputError, match="no rows"):
        read(data, sheet="blank")
    with pytest.raises(InputError, match="`sheet` is for Excel"):
        read("a,b\n1,2\n", sheet="train")


def test_late_text_is_named_by_its_row(read):
    data = workbook(data=[["Title"], ["x", "y"], *([n / 8, "a"] for n in range(2000)), ["<1", "b"]])
    with pytest.raises(InputError, match="row 2003 has '<1'"):
        read(data)
    assert read(data, skip_rows="2003-2003").frame["x"].iloc[-1] == 1999 / 8


def test_numbers_typed_as_text_are_not_guessed(read):
    data = workbook(data=[["a", "b", "c"], ["2,5", "1.234", 1.234], ["3,5", "950", 950]])
    with pytest.raises(InputError, match="'b' is ambiguous"):
        read(data)
    assert read(data, thousands=".").frame.iloc[0].tolist() == [2.5, 1234, 1.234]


def test_cells_without_a_value_are_noted(read):
    source = read(workbook(data=[["x", "y"], ["#DIV/0!", "a"], ["=1+1", "b"], [3, "a"]]))
    assert source.frame["x"].count() == 1
    assert "2 error(s) or formula(s)" in source.notes[0]


def test_times_and_booleans(read):
    frame = read(
        workbook(d=[["t", "b"], [datetime.time(8), True], [datetime.time(9), False]])
    ).frame
    assert frame.to_dict("list") == {"t": [8 * HOUR, 9 * HOUR], "b": [True, False]}


@pytest.mark.parametrize("suffix", ["xlsx", "csv", "parquet"])
def test_durations_are_read_and_written(read, tmp_path, suffix):
    waits = [0.25 * HOUR, 26.5 * HOUR, 2 * HOUR]
    source = read(workbook(d=[["wait", "y"], *([wait, "a"] for wait in waits)]), name="t.xlsx")
    assert source.frame["wait"].tolist() == waits
    write_columns(source, ["wait"], tmp_path / f"out.{suffix}")
    assert read_file(tmp_path / f"out.{suffix}").frame["wait"].tolist() == waits


def test_a_workbook_cut_short_is_refused(read, rows):
    with pytest.raises(InputError, match="as a workbook"):
        read(workbook(data=rows)[:-100])


def with_far_cell(value, sheet="data"):
    """Twenty rows in the sheet `data`, and one cell in the last row and column of a sheet."""
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheets = {name: book.add_worksheet(name) for name in dict.fromkeys(["data", sheet])}
        for row, cells in enumerate([["x", "y"], *([n, "ab"[n % 2]] for n in range(20))]):
            sheets["data"].write_row(row, 0, cells)
        sheets[sheet].write("XFD1048576", value, book.add_format({"bold": True}))
    return buffer.getvalue()


@pytest.mark.parametrize("sheet", ["data", "other"])
@pytest.mark.parametrize("value", [None, " "])
def test_a_far_blank_cell_does_not_size_a_sheet(read, value, sheet):
    assert read(with_far_cell(value, sheet)).frame["x"].tolist() == list(range(20))


def test_a_far_value_is_named_and_can_be_skipped(read):
    with pytest.raises(InputError, match=r"XFD1048576.*`skip_rows='1048576-1048576'`"):
        read(with_far_cell("stray"))
    assert len(read(with_far_cell("stray"), skip_rows="1048576-1048576").frame) == 20


def test_a_far_value_on_another_sheet_does_no_harm(read):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        book.add_worksheet("data").write_row(0, 0, ["x", "y"])
        book.get_worksheet_by_name("data").write_row(1, 0, [1, "a"])
        other = book.add_worksheet("other")
        other.write("A1", "near")
        other.write("XFD1048576", "far")
    with pytest.warns(TamizWarning, match="and not 'other'"):
        assert read(buffer.getvalue()).frame.shape == (1, 2)


def test_a_long_shared_string_counts_once_for_each_cell(read, monkeypatch):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["x" * 30_000] * 100)
    monkeypatch.setattr(base, "memory", lambda: 32_000_000)
    with pytest.raises(InputError, match="more than 1 MB"):
        read(buffer.getvalue())
