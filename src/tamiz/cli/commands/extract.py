"""`tamiz extract`."""

import math

from tamiz.cli.dataset import read_dataset
from tamiz.cli.options import Files, Model, Reading, Roles, Running
from tamiz.cli.output import assess_and_report, check_files, write_files
from tamiz.cli.runtime import command_screen
from tamiz.cli.screen import number
from tamiz.extraction.extractor import FeatureExtractor
from tamiz.extraction.registry import as_method
from tamiz.utils.errors import InputError

_MOST_ROWS, _MOST_COMPONENTS = 40, 8


def run(
    file: str,
    roles: Roles,
    reading: Reading,
    name: str,
    n_components: int | None,
    gamma: float | None,
    has_target: bool,
    files: Files,
    running: Running,
) -> None:
    method = as_method(name)
    if not has_target and (method.supervised or roles.target or files.report):
        raise InputError("--no-target is for pca and kernel-pca, without --target or --report.")
    if files.save is not None and not method.linear:
        raise InputError(
            f"Only a linear extraction can be saved, and {name!r} is not. Use --output."
        )
    check_files(files, file, reading.labels)
    with command_screen(running) as screen:
        dataset = read_dataset(file, roles, reading, has_target, running.seed)
        extractor = FeatureExtractor(
            method.name,
            n_components,
            gamma=gamma,
            nominal=dataset.nominal,
            task=dataset.task,
            random_state=running.seed,
            weight_type=dataset.settings["weight_type"],
        ).fit(dataset.X, dataset.y, dataset.weights)
        names = extractor.get_feature_names_out()
        facts = [*dataset.facts(), ("Method", f"{method.name}, {len(names):,} component(s)")]
        if not math.isnan(extractor.score_):
            facts.append(("Score", f"{extractor.score_:.6g} (Bhattacharyya, in the new space)"))
        screen.facts([*facts, *(("Note", note) for note in extractor.notes_)])
        screen.data |= {
            "method": method.name,
            "components": names,
            "score": extractor.score_,
            "loadings": extractor.loadings_.to_dict("index") if method.linear else None,
            "notes": [*dataset.notes, *extractor.notes_],
        }
        if method.linear:
            loadings = extractor.loadings_.iloc[:, :_MOST_COMPONENTS]
            heaviest = loadings.iloc[(-loadings.abs().max(axis=1)).argsort(kind="stable")]
            is_cut = len(loadings) > _MOST_ROWS or len(names) > _MOST_COMPONENTS
            screen.table(
                "Loadings of the standardised columns, heaviest first",
                ("Column", *(f">{component}" for component in loadings)),
                [
                    (column, *(number(value, ".3f") for value in values))
                    for column, *values in heaviest.head(_MOST_ROWS).itertuples()
                ],
                "The other loadings are in --json." if is_cut else "",
            )
        write_files(extractor, dataset, files)
        assess_and_report(screen, extractor, dataset, Model(), running, files.report)
