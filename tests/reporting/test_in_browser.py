"""The report as Chromium shows it. Each check is also shown a page that it must catch."""

import re
import shutil

import pytest

import tamiz
from tests.reporting.browser import Browser
from tests.reporting.pages import AWKWARD

LIVE = """new Promise(function wait(done) {
  document.querySelector('.listing:not(.live)') ? setTimeout(wait, 5, done) : done()
})"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if (program := shutil.which("chromium")) is None:
        pytest.skip("chromium is not installed")
    with Browser(program, tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def page(browser, awkward):
    browser.open(awkward.path)
    browser.run(LIVE)
    return browser


@pytest.fixture
def spoil(browser, awkward, tmp_path):
    def open_with(pattern, replacement):
        text, count = re.subn(pattern, replacement, awkward.path.read_text(encoding="utf-8"))
        assert count
        (tmp_path / "spoilt.html").write_text(text, encoding="utf-8")
        browser.open(tmp_path / "spoilt.html")
        return browser

    return open_with


def texts(page, selector):
    return page.run(f"[...document.querySelectorAll({selector!r})].map(own => own.innerText)")


def column(page, number):
    return texts(page, f"#reasons td:nth-child({number})")


def click(page, selector):
    page.run(f"document.querySelector({selector!r}).click()")


def sorts_by_change(page, awkward):
    """The column has negative numbers, and its extremes are not all among the first rows."""
    changes = tamiz.explain(awkward.selector, awkward.X, awkward.y)["change"]
    shown = []
    for ascending in (False, True):
        click(page, "#reasons th:nth-child(5) button")
        names = column(page, 1)
        wanted = changes.sort_values(ascending=ascending)[: len(names)]
        shown.append(changes[names].tolist() == pytest.approx(wanted.tolist()))
    return all(shown)


def test_the_page_is_quiet_and_asks_for_nothing(page):
    assert page.complaints() == []
    assert page.requests() == []
    widths = page.run("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 7
    assert all(widths)


def test_an_error_in_the_script_is_caught(spoil):
    assert "absent" in str(spoil(r"forEach\(enliven\)", "forEach(absent)").complaints())


def test_a_request_is_caught(spoil, tmp_path):
    page = spoil("<meta http-equiv[^>]*>", '<link rel="stylesheet" href="beside.css">')
    assert page.requests() == [(tmp_path / "beside.css").as_uri()]


def test_the_page_itself_forbids_a_request(spoil):
    page = spoil("</head>", '<link rel="stylesheet" href="beside.css"></head>')
    assert "Content Security Policy" in str(page.complaints())


def test_names_are_shown_as_typed(page):
    assert sorted(texts(page, ".kept li")) == sorted(AWKWARD)
    assert sorted(column(page, 1)[:4]) == sorted(AWKWARD)
    assert page.run("document.title") == "</title> R&D"
    assert texts(page, "pre")[0] == "tamiz select '<a>.csv'"
    assert texts(page, "b, i, u") == []


def test_a_name_that_became_markup_is_caught(spoil):
    page = spoil("&lt;(/?)b&gt;", r"<\1b>")
    assert AWKWARD[0] not in texts(page, ".kept li")
    assert texts(page, "b")


def test_results_show_their_facts_as_typed_in_a_notebook(browser, awkward, comparison, tmp_path):
    for found in (awkward.selector.result_, awkward.assessment, comparison[0]):
        (tmp_path / "cell.html").write_text(found._repr_html_(), encoding="utf-8-sig")
        browser.open(tmp_path / "cell.html")
        shown = texts(browser, "table:last-of-type tr > *")
        assert shown == [text for fact in found.facts() for text in fact]
        assert texts(browser, "b, script, table:not(.mathjax_ignore.tex2jax_ignore)") == []


def test_a_click_sorts_all_rows_both_ways(page, awkward):
    assert sorts_by_change(page, awkward)
    click(page, "#reasons th:nth-child(1) button")
    click(page, "#reasons .status button")
    assert [name for name in column(page, 1) if name[0] == "n"] == [f"n{i}" for i in range(40)]
    assert page.complaints() == []


def test_a_wrong_sort_is_caught(spoil, awkward):
    page = spoil(r"numeric \? toNumber : String", "String")
    page.run(LIVE)
    assert not sorts_by_change(page, awkward)


def test_the_search_box_finds_rows_that_were_not_shown(page):
    hidden = next(name for i in range(39, 9, -1) if (name := f"n{i}") not in column(page, 1))
    for typed, found in ((hidden.upper(), [hidden]), ("no such name", [])):
        page.run(
            "{ const box = document.querySelector('#reasons input');"
            f"box.value = {typed!r}; box.dispatchEvent(new Event('input')) }}"
        )
        assert column(page, 1) == found
    assert texts(page, "#reasons output") == ["Nothing matches."]


@pytest.mark.parametrize(("width", "height"), [(360, 700), (1280, 650)])
def test_the_answer_fits_the_first_screen(browser, awkward, width, height):
    browser.open(awkward.path, width, height)
    assert browser.run("document.querySelector('header').getBoundingClientRect().bottom") < height
    assert browser.run("document.documentElement.scrollWidth") == width
