"""`tamiz assess`."""

import tamiz
from tamiz.assessment.nested_cv import score_format
from tamiz.cli.dataset import read_dataset, takes_sample_weights
from tamiz.cli.options import Files, Limits, Method, Model, Reading, Roles, Running
from tamiz.cli.output import check_files, write_files, write_report
from tamiz.cli.runtime import command_screen
from tamiz.cli.screen import number
from tamiz.cli.second_file import read_test
from tamiz.cli.selector import assessment_settings, make_selector

_MOST_ROWS = 30
_IN_JSON = (
    "score", "interval", "all_features_score", "difference", "difference_interval",
    "optimistic_score", "chance_score", "stability", "p_value", "selected", "scoring", "model",
    "alerts", "scores_beside",
)  # fmt: skip


def run(
    file: str,
    roles: Roles,
    reading: Reading,
    choice: Method,
    model: Model,
    limits: Limits,
    files: Files,
    running: Running,
    permutations: int,
    test: str | None,
) -> None:
    check_files(files, file, test, reading.labels, limits.costs)
    with command_screen(running) as screen:
        takes_weights = takes_sample_weights(choice, model, limits)
        dataset = read_dataset(file, roles, reading, seed=running.seed, takes_weights=takes_weights)
        selector = make_selector(dataset, choice, model, limits, running, is_assessed=True)
        settings = assessment_settings(dataset, model, running)
        settings |= {"permutations": permutations, "test": read_test(test, dataset, reading)}
        found = tamiz.assess(selector, dataset.X, dataset.y, **settings)
        result = found.selector.result_
        method = [fact for fact in result.facts() if fact[0] == "Method"]
        screen.facts([*dataset.facts(result.task), *method, *found.facts()])
        if len(found.by_size) > 1:
            rows = found.by_size.map(
                number, style=score_format(found.cross_validation or found)
            ).itertuples()
            screen.table("Held-out score by size", (">Size", ">Score", ">Low", ">High"), rows)
        shares = found.frequencies[found.frequencies > 0].sort_values(
            ascending=False, kind="stable"
        )
        if len(shares):
            hidden = len(shares) - _MOST_ROWS
            screen.table(
                "How often the folds chose each column",
                ("Column", ">Folds"),
                [(name, f"{share:.0%}") for name, share in shares.head(_MOST_ROWS).items()],
                f"{hidden:,} more columns are in --json." if hidden > 0 else "",
            )
        screen.data |= {
            **{name: getattr(found, name) for name in _IN_JSON},
            "frequencies": found.frequencies.to_dict(),
            "by_size": found.by_size.to_dict("index"),
            "task": result.task,
            "notes": [*dataset.notes, *found.notes],
        }
        if (within := found.cross_validation) is not None:
            screen.data["n_test_rows"] = found.n_test_rows
            screen.data["cross_validation"] = {name: getattr(within, name) for name in _IN_JSON}
        write_files(found.selector, dataset, files)
        if files.report is not None:
            write_report(screen, found.selector, dataset, files.report, assessment=found)
