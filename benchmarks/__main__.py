"""Run the benchmarks, and write their tables into docs/performance.md."""

import argparse
import importlib
from pathlib import Path

from benchmarks.machine import describe

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
TOPICS = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))


def write_section(name, text):
    """Replace what stands between a section's two marks, or add the section at the end."""
    start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->\n"
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(start)
    after = rest.partition(end)[2]
    PAGE.write_text(f"{before}{start}\n{text}\n{end}{after}", encoding="utf-8")


def write_topic(topic, tables, machine, is_alone):
    """A topic that is run alone names its own machine, if that is not the page's."""
    if not is_alone:
        write_section("machine", machine)
    elif f"<!-- machine -->\n\n{machine}" not in PAGE.read_text(encoding="utf-8"):
        tables = [*tables, f"Measured on another set-up than the rest: {machine}"]
    write_section(topic, "\n".join(tables))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"all, unless some of: {', '.join(TOPICS)}")
    parser.add_argument("--dry", action="store_true", help="run them, but leave the page as it is")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"unknown topic: {', '.join(unknown)}")
    machine, disagreements = describe(), []
    for topic in options.topics or TOPICS:
        tables = []
        for report in importlib.import_module(f"benchmarks.bench_{topic}").run():
            print(report.markdown(), flush=True)
            tables.append(report.markdown())
            disagreements += report.disagreements
        if not options.dry:
            write_topic(topic, tables, machine, is_alone=bool(options.topics))
    if disagreements:
        raise SystemExit(f"tamiz and its peer disagree on: {'; '.join(disagreements)}")


if __name__ == "__main__":
    main()
