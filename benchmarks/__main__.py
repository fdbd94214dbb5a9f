"""Run the benchmarks, and write their tables into benchmarks/results/."""

import argparse
import importlib
from pathlib import Path

from benchmarks.machine import describe

HERE = Path(__file__).parent
RESULTS = HERE / "results"
TOPICS = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"all, unless some of: {', '.join(TOPICS)}")
    parser.add_argument("--dry", action="store_true", help="run them, but write no file")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"unknown topic: {', '.join(unknown)}")
    RESULTS.mkdir(exist_ok=True)
    machine, disagreements = describe(), []
    for topic in options.topics or TOPICS:
        tables = []
        for report in importlib.import_module(f"benchmarks.bench_{topic}").run():
            print(report.markdown(), flush=True)
            tables.append(report.markdown())
            disagreements += report.disagreements
        if not options.dry:
            command = f"Made by `python -m benchmarks {topic}`. {machine}"
            text = "\n".join([f"# {topic.replace('_', ' ').capitalize()}\n", command, *tables])
            (RESULTS / f"{topic}.md").write_text(text, encoding="utf-8")
    if disagreements:
        raise SystemExit(f"tamiz and its peer disagree on: {'; '.join(disagreements)}")


if __name__ == "__main__":
    main()
