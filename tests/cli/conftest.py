import io
import json
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from tamiz.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        """The one line with which bad input ends."""
        assert self.status == 2, self.out + self.err
        assert "Traceback" not in self.err
        (line,) = [line for line in self.err.splitlines() if line.startswith("Error: ")]
        return line


@pytest.fixture
def tamiz(capsys, monkeypatch, tmp_path):
    """Run the command in this process, in the test's folder: `tamiz("select", path, "--json")`."""
    monkeypatch.chdir(tmp_path)

    def run(*words, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["tamiz", *map(str, words)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def loans(tmp_path):
    """A mixed file. `income` and `region` decide `repaid`; `salary` repeats `income`."""
    rng, n_rows = np.random.default_rng(0), 300
    income = rng.normal(50, 10, n_rows).round(1)
    region = rng.choice(["north", "south", "east"], n_rows)
    merit = (income - 50) / 5 + 2.0 * (region == "north") + rng.normal(0, 0.7, n_rows)
    frame = pd.DataFrame(
        {
            "id": [f"c{row:04d}" for row in range(n_rows)],
            "age": np.where(rng.random(n_rows) < 0.05, np.nan, rng.integers(20, 70, n_rows)),
            "income": income,
            "salary": (income * 1000 + rng.normal(0, 3000, n_rows)).round(),
            "region": region,
            "branch": rng.integers(0, 12, n_rows),
            "noise": rng.normal(size=n_rows).round(3),
            "currency": "EUR",
            "repaid": np.where(merit > 0.6, "yes", "no"),
        }
    )
    frame.to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"
