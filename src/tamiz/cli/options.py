"""The flags that commands share. A field's name is its flag."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from typing import Annotated, Any

import typer

from tamiz.cli.flags import flag_of


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees each field of a dataclass parameter as an option; the command gets the whole."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def call(**given: Any) -> None:
        whole = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        command(**given, **whole)

    by_keyword = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    call.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return call


def as_flags(group: Any) -> list[str]:
    """The words that give a group's options the values that they have."""
    words = []
    for field in fields(group):
        value, flag = getattr(group, field.name), flag_of(field.name)
        if value is True:
            words.append(flag)
        elif value != field.default:
            words += [f"{flag}={item}" for item in (value if isinstance(value, list) else [value])]
    return words


def flag(panel: str, value: str | None, help: str, *names: str) -> Any:
    return typer.Option(
        *names, metavar=value or " ", help=help, show_default=False, rich_help_panel=panel
    )


_data, _file = partial(flag, "Data"), partial(flag, "Reading the file")
method, limit = partial(flag, "Method"), partial(flag, "Limits")
_run, out = partial(flag, "Running"), partial(flag, "Output")

Words = list[str] | None

File = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="A CSV, TSV, ARFF, Parquet, Excel, LIBSVM, Stata, SAS, SPSS or AnnData file, or a "
        "folder of Parquet files; - is the input.",
    ),
]
Size = Annotated[
    str | None,
    method("N|MIN-MAX", "How many columns. Else the search decides.", "-k", "--n-features"),
]
TimeLimit = Annotated[float | None, limit("SECONDS", "Stop by then, with the best so far.")]
Report = Annotated[str | None, out("FILE", "Write an HTML report, with an honest assessment.")]
Test = Annotated[
    str | None, _data("FILE", "Rows set aside: choose on the first file, and score on this one.")
]
Json = Annotated[bool, out(None, "Print one JSON object in place of the tables.", "--json")]


@dataclass(frozen=True)
class Roles:
    target: Annotated[
        Words, _data("COLUMNS", "What to predict. Else the last column.", "--target", "-t")
    ] = None
    event: Annotated[
        str | None,
        _data("COLUMN[=VALUE]", "For survival: whether the target, a time, ended in it."),
    ] = None
    task: Annotated[
        str | None, _data("NAME", "classification or regression. Else it follows from the target.")
    ] = None
    groups: Annotated[
        str | None, _data("COLUMN", "Rows that share a value here stay in one fold.")
    ] = None
    time: Annotated[
        str | None, _data("COLUMN", "Each row's time. Folds then train on the past only.")
    ] = None
    gap: Annotated[
        int | None, _data("N", "Leave so many times between training and test, for a forecast.")
    ] = None
    independent_rows: Annotated[
        bool,
        _data(None, "Look for no subjects, copies or series in the rows.", "--independent-rows"),
    ] = False
    adjust_for: Annotated[
        Words, _data("COLUMNS", "Allow for these covariates, which are not candidates.")
    ] = None
    weights: Annotated[str | None, _data("COLUMN", "How much each row counts.")] = None
    weight_type: Annotated[
        str | None, _data("NAME", "frequency or sampling. Else it follows from the weights.")
    ] = None
    no_weights: Annotated[
        bool, _data(None, "Use no row weights from an ARFF file or a sample.", "--no-weights")
    ] = False


@dataclass(frozen=True)
class Reading:
    ignore: Annotated[Words, _data("COLUMNS", "Leave these out.")] = None
    nominal: Annotated[Words, _data("COLUMNS", "Read these as labels, not numbers.")] = None
    sheet: Annotated[str | None, _file("NAME", "A workbook's sheet, by name or from 1.")] = None
    encoding: Annotated[str | None, _file("NAME", "If not UTF-8: cp1252, utf-16...")] = None
    sep: Annotated[str | None, _file("CHAR", "The separator: a character, tab or space.")] = None
    decimal: Annotated[str | None, _file("CHAR", "The decimal mark.")] = None
    thousands: Annotated[str | None, _file("CHAR", "The thousands mark.")] = None
    na: Annotated[Words, _file("TEXT", "A further marker of missing values. Repeat for more.")] = (
        None
    )
    not_na: Annotated[Words, _file("TEXT", "A usual marker, such as NA, that is a label.")] = None
    text_as_na: Annotated[
        bool, _file(None, "Any text among numbers or dates is missing.", "--text-as-na")
    ] = False
    skip_rows: Annotated[str, _file("N", "Lines at the top, or ranges: 2-2,40-42.")] = "0"
    no_header: Annotated[bool, _file(None, "The first row is data.", "--no-header")] = False
    ignore_case: Annotated[
        bool, _file(None, "Merge labels that differ only in letter case.", "--ignore-case")
    ] = False
    date_format: Annotated[str | None, _file("FORMAT", "Such as %d/%m/%Y.")] = None
    transpose: Annotated[
        bool, _file(None, "The rows are the features, and the columns the samples.", "--transpose")
    ] = False
    labels: Annotated[
        str | None, _data("FILE", "A second file with the target, joined by sample name.")
    ] = None
    sample: Annotated[
        int | None, _data("N", "Use a sample of N rows. Else all, if they fit in memory.")
    ] = None
    carry: Annotated[
        Words, out("COLUMNS", "Pass these through to --output, and do not select among them.")
    ] = None


@dataclass(frozen=True)
class Model:
    model: Annotated[
        str | None, method("NAME", "knn, naive-bayes, lda, logistic, forest... See tamiz methods.")
    ] = None
    model_param: Annotated[
        Words, method("KEY=VALUE", "A parameter of the model, such as n_neighbors=3.")
    ] = None
    scoring: Annotated[
        str | None,
        method("NAME", "A scikit-learn scoring to judge by, such as neg_log_loss."),
    ] = None
    cv: Annotated[
        str | None, method("N|loo", "The number of folds (else 5), or leave-one-out.")
    ] = None


@dataclass(frozen=True)
class Method:
    criterion: Annotated[
        str | None,
        method(
            "NAME", "What a subset is worth. Else auto; with --model, wrapper; with --search, cfs."
        ),
    ] = None
    search: Annotated[
        str | None, method("NAME", "Which subsets to try. Else one that suits the criterion.")
    ] = None
    n_features: Size = None
    size_rule: Annotated[
        str, method("RULE", "best, or one-se for the smallest size within a standard error.")
    ] = "best"
    tolerance: Annotated[
        float | None, method("LOSS", "How much of the score to give up for fewer columns.")
    ] = None
    min_gain: Annotated[float | None, method("GAIN", "What a column must add to be kept.")] = None
    criterion_param: Annotated[Words, method("KEY=VALUE", "A parameter of the criterion.")] = None
    search_param: Annotated[Words, method("KEY=VALUE", "A parameter of the search.")] = None


@dataclass(frozen=True)
class Limits:
    keep: Annotated[Words, limit("COLUMNS", "Every subset has these.")] = None
    feature_group: Annotated[
        Words, limit("A,B,...", "These stay or go together. Repeat for each group.")
    ] = None
    costs: Annotated[str | None, limit("FILE", "A table of column names and their costs.")] = None
    max_cost: Annotated[float | None, limit("COST", "The most that a subset may cost.")] = None
    shortlist: Annotated[int | None, limit("N", "Rank first, and search the best N.")] = None
    shortlist_by: Annotated[str | None, limit("NAME", "The ranking criterion for that.")] = None
    time_limit: TimeLimit = None
    max_evaluations: Annotated[int | None, limit("N", "Stop after this many subsets.")] = None


@dataclass(frozen=True)
class Running:
    jobs: Annotated[int, _run("N", "The cores to use. Else all.", "--jobs", "--n-jobs", "-j")] = -1
    seed: Annotated[int, _run("N", "The seed of all that is random. Else 0.")] = 0
    scheduler: Annotated[
        str | None, _run("ADDRESS", "Train models on this Dask scheduler's workers.")
    ] = None
    quiet: Annotated[bool, _run(None, "Show no progress.", "--quiet", "-q")] = False
    json: Json = False


@dataclass(frozen=True)
class Files:
    output: Annotated[
        str | None, out("FILE", "Write the result's columns and the target.", "--output", "-o")
    ] = None
    save: Annotated[str | None, out("FILE", "Save the result as JSON, for tamiz apply.")] = None
    report: Report = None
