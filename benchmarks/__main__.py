"""Run the benchmarks, and write their tables into docs/performance.md."""

import argparse
import importlib
import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import psutil

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
TOPICS = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))


def machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("tamiz", "numpy", "numba", "scikit-learn", "pandas")
    )
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, {platform.system()}. "
        f"Python {platform.python_version()}, {packages}.\n"
    )


def write_section(name, text):
    """Replace what stands between a section's two marks, or add the section at the end."""
    start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->\n"
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(start)
    after = rest.partition(end)[2]
    PAGE.write_text(f"{before}{start}\n{text}\n{end}{after}", encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"all, unless some of: {', '.join(TOPICS)}")
    parser.add_argument("--dry", action="store_true", help="print the tables, and write nothing")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"unknown topic: {', '.join(unknown)}")
    disagreements = []
    for topic in options.topics or TOPICS:
        tables = []
        for report in importlib.import_module(f"benchmarks.bench_{topic}").run():
            print(report.markdown(), flush=True)
            tables.append(report.markdown())
            disagreements += report.disagreements
        if not options.dry:
            write_section(topic, "\n".join(tables))
            write_section("machine", machine())
    if disagreements:
        raise SystemExit(f"tamiz and its peer disagree on: {'; '.join(disagreements)}")


if __name__ == "__main__":
    main()
