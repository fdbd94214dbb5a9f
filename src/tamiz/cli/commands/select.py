"""`tamiz select`."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from tamiz.assessment.explain import explain_table
from tamiz.assessment.substitutes import find_substitutes
from tamiz.cli import answer
from tamiz.cli.dataset import Dataset, read_dataset, takes_sample_weights
from tamiz.cli.options import Files, Limits, Method, Model, Reading, Roles, Running
from tamiz.cli.output import assess_and_report, check_files, write_files
from tamiz.cli.runtime import command_screen
from tamiz.cli.screen import Screen
from tamiz.cli.second_file import read_test
from tamiz.cli.selector import make_selector
from tamiz.engine.budget import Budget
from tamiz.selection.registry import needs_target
from tamiz.selection.selector import FeatureSelector
from tamiz.utils.errors import InputError

# The reasons for so few cells take a fraction of a second.
_MOST_CELLS_PAST_LIMIT = 250_000
_NO_TIME_FOR_REASONS = "The time limit left no time to work out why each column stayed or went."
_LEADING = ("Warning", "Kept", "Cost", "Stopped")
_TOLD = ("kept", "reason", "partner", "why", "stand_ins", "r2", "vif")
_IF_KNOWN = ("model", "scoring", "all_features_score", "chance_score", "scores_beside", "guarantee")


def run(
    file: str,
    roles: Roles,
    reading: Reading,
    choice: Method,
    model: Model,
    limits: Limits,
    files: Files,
    running: Running,
    checkpoint: str | None,
    with_reasons: bool,
    all_columns: bool,
    test: str | None,
    has_target: bool,
) -> None:
    if not has_target:
        if roles.target or roles.event or files.report or test or model != Model():
            raise InputError(
                "With --no-target nothing is predicted. Leave out --target, --test, --report and "
                "a model's flags."
            )
        choice = replace(choice, criterion=choice.criterion or "redundancy")
    check_files(files, file, test, reading.labels, limits.costs, checkpoint=checkpoint)
    with command_screen(running) as screen:
        takes_weights = takes_sample_weights(choice, model, limits)
        dataset = read_dataset(file, roles, reading, has_target, running.seed, takes_weights)
        test_rows = read_test(test, dataset, reading)
        is_assessed = bool(files.report or test)
        selector = make_selector(dataset, choice, model, limits, running, is_assessed)
        selector.set_params(checkpoint=checkpoint)
        budget = Budget(limits.time_limit, limits.max_evaluations)
        table = selector.table_of(dataset.X, dataset.y, **dataset.rows)
        try:
            selector.fit_with_alerts(
                table, budget, compares_readings=needs_target(selector.criterion)
            )
        except KeyboardInterrupt:
            if hasattr(selector, "result_"):
                _show_result(screen, dataset, selector)
                _show_columns(screen, dataset, selector, None, whole=True)
            raise
        result = selector.result_
        _show_result(screen, dataset, selector)
        is_large = table.n_rows * table.n_columns > _MOST_CELLS_PAST_LIMIT
        reasons = substitutes = None
        if with_reasons and is_large and result.stop_reason == "time_limit":
            screen.facts([("Note", _NO_TIME_FOR_REASONS)])
            screen.data["notes"].append(_NO_TIME_FOR_REASONS)
        elif with_reasons:
            try:
                reasons = explain_table(selector, table, change=False)
                if has_target and result.stop_reason == "completed":
                    with suppress(InputError):  # too few rows to score a swap
                        shown = answer.shown_names(result, all_columns)
                        substitutes = find_substitutes(selector, table, 1, shown)
            except KeyboardInterrupt:
                _show_columns(screen, dataset, selector, None, whole=True)
                raise
            reasons.loc[dataset.emptied, "why"] = "It is filled only in rows with no target."
        _show_columns(screen, dataset, selector, reasons, all_columns, substitutes)
        write_files(selector, dataset, files)
        assess_and_report(screen, selector, dataset, model, running, files.report, test_rows)


def _show_result(screen: Screen, dataset: Dataset, selector: FeatureSelector) -> None:
    """The answer first, and then how it was reached."""
    result = selector.result_
    kept = f"{len(result.best.names):,} of {dataset.X.shape[1]:,} columns"
    facts = [(label, kept if label == "Kept" else text) for label, text in result.facts()]
    if result.scoring is None:
        head = [fact for fact in facts if fact[0] == "Warning"]
        screen.facts([*head, *dataset.facts(result.task), *facts[len(head) :]])
        answer.show_sizes(screen, selector)
    else:
        head = [fact for fact in facts if fact[0] in _LEADING]
        screen.facts([*head, *answer.score_facts(result)])
    names = dataset.X.columns
    screen.data |= {
        "selected": result.best.names,
        "score": result.best.score,
        "optimistic": result.optimistic,
        "proven_optimal": result.proven_optimal,
        "upper_bound": result.upper_bound,
        "stop_reason": result.stop_reason,
        "n_evaluations": result.n_evaluations,
        "cost": result.cost,
        "criterion": result.criterion,
        "search": result.search,
        "task": result.task,
        "notes": [*result.alerts, *dataset.notes, *result.notes],
        "best_by_size": answer.sizes_as_data(selector, with_names=screen.as_json),
        **{name: value for name in _IF_KNOWN if (value := getattr(result, name)) not in (None, {})},
    }
    if result.verdicts:
        answer.show_verdicts(screen, selector, names)
    if hasattr(selector, "feature_scores_"):
        screen.data["feature_scores"] = dict(zip(names, selector.feature_scores_, strict=True))


def _show_columns(
    screen: Screen,
    dataset: Dataset,
    selector: FeatureSelector,
    reasons: pd.DataFrame | None,
    whole: bool,
    substitutes: pd.DataFrame | None = None,
) -> None:
    result = selector.result_
    answer.show_kept(screen, result, reasons, whole, substitutes)
    if substitutes is not None:
        screen.data["substitutes"] = substitutes.to_dict("records")
    if reasons is not None:
        answer.show_dropped(screen, reasons, whole)
    if reasons is not None and screen.as_json:
        told = reasons.filter(_TOLD).astype(object)
        screen.data["reasons"] = told.where(told.notna(), None).to_dict("index")
    if result.scoring is not None:
        answer.show_fewer(screen, selector)
        details = [fact for fact in result.facts() if fact[0] in ("Method", "Note")]
        screen.facts([*dataset.facts(result.task), *details], "Details")
