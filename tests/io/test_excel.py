import datetime
import io

import openpyxl
import pytest
from pandas.testing import assert_frame_equal

from tamiz.utils.errors import InputError, TamizWarning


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
    assert frame.to_dict("list") == {"t": ["08:00:00", "09:00:00"], "b": [True, False]}


def test_a_workbook_cut_short_is_refused(read, rows):
    with pytest.raises(InputError, match="as a workbook"):
        read(workbook(data=rows)[:-100])


def test_a_far_cell_is_refused_before_the_grid_is_built(read):
    with pytest.raises(InputError, match="1,048,576 rows by 16,384 columns"):
        read(workbook(data=[["x", "y"], *[[]] * 1_048_574, {"XFD": 1}]))
