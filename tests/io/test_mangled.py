"""Whatever is done to a file, it is read or refused in one line. What is read can be written."""

import io
import warnings
import zipfile

import numpy as np
import pytest

from tamiz.utils.errors import InputError, TamizWarning
from tests.writing import write_columns, write_frame

SCRAPS = [bytes([byte]) for byte in b",;\t|'\"\\%{}?@ \n\r.-:/0e\xff"] + [b"", b"\n\n", b"@data\n"]
ARFF_ROWS = b"{1 3, 5 no},{2}\nx,1,2,?,None,no % fine\n"


def mangled(data, rng):
    for _ in range(rng.integers(1, 5)):
        at = rng.integers(len(data) + 1)
        data = data[:at] + SCRAPS[rng.integers(len(SCRAPS))] + data[at + rng.choice([0, 1, 9]) :]
    return data[: rng.integers(len(data))] if rng.random() < 0.1 else data


def mangled_sheet(data, rng):
    """Mangle inside the archive, whose checksums would refuse any other damage."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            new.writestr(name, mangled(old.read(name), rng) if "sheet1" in name else old.read(name))
    return buffer.getvalue()


def damaged(data, rng):
    changed = np.frombuffer(data, np.uint8).copy()
    changed[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
    return changed.tobytes()


@pytest.mark.parametrize(
    ("suffix", "spoil", "trials"),
    [
        ("csv", mangled, 250),
        ("arff", mangled, 400),
        ("xlsx", mangled_sheet, 100),
        ("parquet", damaged, 100),
    ],
)
def test_only_input_errors_escape(read, tmp_path, mixed, suffix, spoil, trials):
    warnings.simplefilter("ignore", TamizWarning)
    write_frame(mixed, tmp_path / f"clean.{suffix}")
    clean = (tmp_path / f"clean.{suffix}").read_bytes() + ARFF_ROWS * (suffix == "arff")
    rng = np.random.default_rng(0)
    refusals = []
    for _ in range(trials):
        try:
            source = read(spoil(clean, rng), name=f"spoilt.{suffix}")
            output = tmp_path / f"out.{rng.choice(['csv', 'arff', 'xlsx', 'parquet'])}"
            write_columns(source, list(source.frame), output)
        except InputError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < trials
    assert not any("\n" in refusal for refusal in refusals)
