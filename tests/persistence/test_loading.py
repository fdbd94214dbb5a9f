import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

import tamiz
from tamiz import FeatureExtractor, FeatureSelector, searches
from tamiz.utils.errors import InputError, TamizWarning


@pytest.fixture
def selector(mixed, path):
    fitted = FeatureSelector("cfs", searches.Sequential(floating=True), 2).fit(*mixed)
    fitted.save(path)
    return fitted


def edit(path, change):
    """Change a file as the manual says: without its checksum."""
    content = json.loads(path.read_text(encoding="utf-8"))
    del content["sha256"]
    change(content)
    path.write_text(json.dumps(content))


def test_the_file_is_strict_json(mixed, path):
    FeatureSelector("anova-f", shortlist=3, time_limit=np.inf).fit(*mixed).save(path)
    content = json.loads(path.read_bytes(), parse_constant=pytest.fail)
    assert "NaN" in content["feature_scores"]


def test_another_layout_of_the_same_values_loads(selector, path):
    text = json.dumps(json.loads(path.read_bytes()), indent=4, sort_keys=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert tamiz.load(str(path)).result_.best == selector.result_.best


def test_a_newer_version_is_refused_before_anything_else_is_read(path):
    path.write_text('{"format": "tamiz", "version": 2, "sha256": "of another kind"}')
    with pytest.raises(InputError, match=r"version 2, which is newer.*a later one"):
        tamiz.load(path)


@pytest.mark.parametrize(
    "data",
    [b"", b"a,b\n1,2\n", b"[1]", b'{"version": 1}', b"{\\rtf1 \xff", pickle.dumps({"a": 1})],
)
def test_a_foreign_file_is_refused(data, path):
    path.write_bytes(data)
    with pytest.raises(InputError, match="is not a saved selection or extraction"):
        tamiz.load(path)


def test_a_missing_file_and_a_folder_are_refused(path):
    for wrong in (path, path.parent):
        with pytest.raises(InputError, match="Cannot read"):
            tamiz.load(wrong)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data[: len(data) // 2], "not valid JSON"),
        (lambda data: data.replace(b'"selected": ["size"', b'"selected": ["noise"'), "sha256"),
        (lambda data: data.replace(b'"cost": null', b'"cost": NaN'), "NaN is not a JSON number"),
        (lambda data: data.replace(b"null", b"[" * 200_000, 1), "nested too deeply"),
    ],
)
def test_a_damaged_file_is_refused(change, cause, selector, path):
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=f"is damaged: .*{cause}"):
        tamiz.load(path)


def test_the_field_at_fault_is_named(selector, path):
    edit(path, lambda content: content["result"].update(entry_order=[99]))
    with pytest.raises(InputError, match=r"result\.entry_order, 99 is not a column's position"):
        tamiz.load(path)


def mangled(value, wrongs):
    """Every copy of a JSON value with one part dropped or wrong; in a list, the last part."""
    yield from wrongs
    if isinstance(value, dict):
        for key, item in value.items():
            yield {name: other for name, other in value.items() if name != key}
            yield from ({**value, key: changed} for changed in mangled(item, wrongs))
    elif isinstance(value, list) and value:
        yield value[:-1]
        yield from ([*value[:-1], changed] for changed in mangled(value[-1], wrongs))


@pytest.mark.filterwarnings("ignore::tamiz.utils.errors.TamizWarning")
@pytest.mark.parametrize("estimator", [FeatureSelector(search="sbs"), FeatureExtractor()], ids=repr)
def test_a_mangled_file_without_a_checksum_works_or_is_refused(estimator, mixed, path):
    estimator.fit(*mixed).save(path)
    content, n_refused = json.loads(path.read_bytes()), 0
    del content["sha256"]
    for changed in mangled(content, [None, -1, 0, 10**400, "x", [], {"tuple": 1}]):
        path.write_text(json.dumps(changed))
        try:
            tamiz.load(path).transform(mixed[0][:2])
        except InputError:
            n_refused += 1
    assert n_refused > 100


@pytest.mark.parametrize("name", ["Later", "this", "__getattr__", "Wrapper"])
def test_a_class_that_tamiz_cannot_build_is_only_described(name, selector, mixed, path):
    unknown = {"criterion": name, "parameters": {"name": "this"}}
    edit(path, lambda content: content["settings"].update(criterion=unknown))
    loaded = tamiz.load(path)
    assert "this" not in sys.modules
    assert repr(loaded.criterion) == f"<not saved: {name}(name='this')>"
    assert loaded.transform(mixed[0]).equals(selector.transform(mixed[0]))


def test_what_a_later_release_adds_to_this_version_is_passed_over(selector, path):
    edit(path, lambda content: content.update(remark=1, settings={"later": 1}))
    with pytest.warns(TamizWarning, match="setting 'later' is unknown"):
        assert tamiz.load(path).result_.best == selector.result_.best


def test_a_failed_write_leaves_the_old_file(selector, path, monkeypatch):
    before = path.read_bytes()

    def fill_the_disk(file, data):
        file.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        selector.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
