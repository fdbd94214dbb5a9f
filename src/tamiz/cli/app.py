"""The commands and their flags. The work is in `tamiz.cli.commands`, imported when one runs."""

import atexit
import errno
import gc
import sys
from typing import Annotated, Any, NoReturn

import typer

import tamiz
from tamiz.cli.options import (
    File,
    Files,
    Json,
    Limits,
    Method,
    Model,
    Reading,
    Report,
    Roles,
    Running,
    Size,
    Test,
    TimeLimit,
    Words,
    flag,
    limit,
    method,
    out,
    with_groups,
)
from tamiz.cli.screen import discard, say
from tamiz.utils.errors import InputError

BAD_INPUT, INTERRUPTED = 2, 130
# Typer names no UsageError, and takes it from Click or from its own copy, by version.
_UsageError: Any = typer.BadParameter.__base__

app = typer.Typer(
    name="tamiz",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


@app.callback(invoke_without_command=True)
def _without_a_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Which columns of a table to keep, why the others went, and how far to trust that."""
    if version or context.invoked_subcommand is None:
        print(f"tamiz {tamiz.__version__}" if version else context.get_help())
        raise typer.Exit


@app.command()
@with_groups
def select(
    file: File,
    choice: Method,
    model: Model,
    roles: Roles,
    limits: Limits,
    files: Files,
    reading: Reading,
    running: Running,
    checkpoint: Annotated[
        str | None, limit("FILE", "Keep the search's work here, and resume from it.")
    ] = None,
    no_reasons: Annotated[
        bool, out(None, "Do not work out why each column stayed or went.", "--no-reasons")
    ] = False,
    all_columns: Annotated[
        bool, out(None, "Print a line for every column, kept or dropped.", "--all-columns")
    ] = False,
    test: Test = None,
    no_target: Annotated[
        bool, method(None, "Predict nothing: drop the columns that others rebuild.", "--no-target")
    ] = False,
) -> None:
    """Choose the columns to keep, and say why the others went."""
    from tamiz.cli.commands.select import run

    run(
        file,
        roles,
        reading,
        choice,
        model,
        limits,
        files,
        running,
        checkpoint,
        not no_reasons,
        all_columns,
        test,
        not no_target,
    )


@app.command()
@with_groups
def rank(
    file: File,
    *,
    criterion: Annotated[
        str | None,
        method(
            "NAME", "Else info-gain; for a numeric target, correlation; with --model, embedded."
        ),
    ] = None,
    n_features: Size = None,
    threshold: Annotated[float | None, method("SCORE", "Keep the scores above this.")] = None,
    alpha: Annotated[float | None, method("P", "Keep the corrected p-values up to this.")] = None,
    correction: Annotated[str, method("NAME", "Of p-values: bh (the default), holm, none.")] = "bh",
    criterion_param: Annotated[Words, method("KEY=VALUE", "A parameter of the criterion.")] = None,
    top: Annotated[int, out("N", "Print the best N columns. Else 100; 0 prints all.")] = 100,
    no_p_values: Annotated[
        bool, out(None, "Skip the p-values, which may need permutations.", "--no-p-values")
    ] = False,
    model: Model,
    roles: Roles,
    files: Files,
    reading: Reading,
    running: Running,
) -> None:
    """Score each column once, best first, with p-values."""
    from tamiz.cli.commands.rank import run

    tests = {"threshold": threshold, "alpha": alpha, "correction": correction.lower()}
    choice = Method(
        criterion,
        "rank",
        n_features,
        criterion_param=criterion_param,
        search_param=[f"{name}={value}" for name, value in tests.items()],
    )
    run(file, roles, reading, choice, model, files, running, top, not no_p_values)


@app.command()
@with_groups
def assess(
    file: File,
    choice: Method,
    model: Model,
    roles: Roles,
    limits: Limits,
    files: Files,
    reading: Reading,
    running: Running,
    permutations: Annotated[
        int, method("N", "Repeat it all on N shuffled targets, for a p-value.")
    ] = 0,
    test: Test = None,
) -> None:
    """Say how well a selection will do on new rows, by nested cross-validation."""
    from tamiz.cli.commands.assess import run

    run(file, roles, reading, choice, model, limits, files, running, permutations, test)


@app.command()
@with_groups
def compare(
    file: File,
    *,
    methods: Annotated[
        Words, method("A,B,...", "Criteria and extractions. Else a set that suits the table.")
    ] = None,
    model: Model,
    roles: Roles,
    time_limit: TimeLimit = None,
    report: Report = None,
    reading: Reading,
    running: Running,
) -> None:
    """Try several methods on the same folds, and recommend one."""
    from tamiz.cli.commands.compare import run

    run(file, roles, reading, methods, model, time_limit, report, running)


@app.command()
@with_groups
def extract(
    file: File,
    *,
    name: Annotated[
        str,
        method(
            "NAME",
            "pca (the default), fisher, bhattacharyya, kernel-pca, kernel-fisher.",
            "--method",
        ),
    ] = "pca",
    n_components: Annotated[
        int | None, method("N", "How many new columns. Else two.", "-k", "--n-components")
    ] = None,
    gamma: Annotated[float | None, method("GAMMA", "The width parameter of a kernel.")] = None,
    no_target: Annotated[
        bool, method(None, "Every column is a feature, for pca and kernel-pca.", "--no-target")
    ] = False,
    roles: Roles,
    files: Files,
    reading: Reading,
    running: Running,
) -> None:
    """Make a few new columns from all of the old ones."""
    from tamiz.cli.commands.extract import run

    run(file, roles, reading, name, n_components, gamma, not no_target, files, running)


@app.command()
@with_groups
def apply(
    saved: Annotated[str, typer.Argument(metavar="SAVED", help="A file that --save wrote.")],
    file: File,
    output: Annotated[str, out("FILE", "Where to write the reduced table.", "--output", "-o")],
    reading: Reading,
    json: Json = False,
) -> None:
    """Reduce another file by a saved selection or extraction."""
    from tamiz.cli.commands.apply import run

    run(saved, file, reading, output, json)


@app.command()
@with_groups
def drift(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The table to compare with.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="A later table, in any format.")],
    *,
    groups: Annotated[
        str | None, flag("Data", "COLUMN", "Rows that share a value here are related.")
    ] = None,
    time: Annotated[
        str | None, flag("Data", "COLUMN", "Each row's time. Else a column of dates, if any.")
    ] = None,
    independent_rows: Annotated[
        bool, flag("Data", None, "Look for no subjects, copies or series.", "--independent-rows")
    ] = False,
    top: Annotated[int, out("N", "Print the first N columns. Else 30; 0 prints all.")] = 30,
    plot: Annotated[str | None, out("FILE", "Write a plot, as .png, .svg or .pdf.")] = None,
    reading: Reading,
    json: Json = False,
) -> None:
    """Say which columns have changed between two files, and how."""
    from tamiz.cli.commands.drift import run

    run(old, new, groups, time, independent_rows, reading, top, plot, json)


@app.command()
def methods(json: Json = False) -> None:
    """List the criteria, searches, models and extractions."""
    from tamiz.cli.commands.methods import run

    run(json)


def main() -> NoReturn:
    """Run a command. Bad input or usage ends in one line and status 2, Ctrl-C in status 130."""
    atexit.register(gc.freeze)  # a last search for garbage takes a quarter of a short command
    gc.disable()  # while the command imports: `command_screen` enables it
    try:
        status = app(prog_name="tamiz", standalone_mode=False)
        sys.stdout.flush()
    except _UsageError as error:
        command = error.ctx.command_path if error.ctx else "tamiz"
        say(f"Error: {error.format_message()} See '{command} --help'.")
        status = BAD_INPUT
    except InputError as error:
        say(f"Error: {error}")
        status = BAD_INPUT
    except MemoryError:
        say("Error: memory ran out. Use fewer rows or columns, or --shortlist.")
        status = BAD_INPUT
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        discard(sys.stdout)
        say(f"Error: {error.strerror}.")
        status = BAD_INPUT
    except (KeyboardInterrupt, typer.Abort) as stop:
        if isinstance(stop.__cause__, EOFError):  # Typer takes any for the end of a prompt's input
            raise stop.__cause__ from None
        status = INTERRUPTED
    finally:
        gc.enable()
    sys.exit(status or 0)
