"""What programs may rely on. A line of public_surface.txt may gain optional parameters at its end,
and is never otherwise changed or removed. `python -m tests.test_public_surface` prints the lines.
"""

import dataclasses
import inspect
from functools import cached_property
from pathlib import Path

import typer
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

import tamiz
from tamiz.assessment.compare import Comparison
from tamiz.assessment.nested_cv import Assessment
from tamiz.cli.app import app
from tamiz.engine.evaluator import Evaluator
from tamiz.engine.result import Choice, Result
from tamiz.engine.space import SearchSpace
from tamiz.extraction.registry import METHODS
from tamiz.models.registry import MODEL_NAMES
from tamiz.selection.registry import CRITERIA, SEARCHES

COMPUTED = property | cached_property
ESTIMATORS = [tamiz.FeatureSelector, tamiz.FeatureExtractor, tamiz.MDLDiscretizer]


def call(name, function):
    signature = inspect.signature(function)
    bare = [own.replace(annotation=own.empty) for own in signature.parameters.values()]
    return f"{name}{inspect.Signature(bare)}"


def python_names():
    for module in tamiz, tamiz.criteria, tamiz.searches, tamiz.datasets, tamiz.plot:
        for name in sorted(module.__all__):
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path if inspect.ismodule(thing) else call(path, thing)
    for kind in ESTIMATORS:
        for name in "fit", "transform", "get_feature_names_out", "save":
            if hasattr(kind, name):
                yield call(f"{kind.__name__}.{name}", getattr(kind, name))
    yield call("Search.run", tamiz.searches.Search.run)
    for name in "score", "additions", "removals":
        yield call(f"Evaluator.{name}", getattr(Evaluator, name))
    yield from (f"SearchSpace.{field.name}" for field in dataclasses.fields(SearchSpace))
    for kind in Result, Choice, Assessment, Comparison:
        names = [field.name for field in dataclasses.fields(kind)]
        names += [name for name, own in vars(kind).items() if isinstance(own, COMPUTED)]
        yield from (f"{kind.__name__}.{name}" for name in sorted(names) if name[0] != "_")


def fitted_names():
    X, y = load_iris(return_X_y=True, as_frame=True)
    with_a_model = tamiz.FeatureSelector(tamiz.criteria.Embedded(DecisionTreeClassifier()), "rank")
    for estimator in with_a_model, tamiz.FeatureSelector("anova-f"), *(own() for own in ESTIMATORS):
        for name in dir(estimator.fit(X, y)):
            if name[0] != "_" and name[-1] == "_" and hasattr(estimator, name):
                yield f"{type(estimator).__name__}.{name}"


def command_names():
    yield from (f"criterion {name}" for name in CRITERIA)
    yield from (f"search {name}" for name in SEARCHES)
    yield from (f"model {name}" for name in MODEL_NAMES)
    yield from (f"extraction {name}" for name in METHODS)
    for name, command in typer.main.get_command(app).commands.items():
        flags = sorted(flag for own in command.params for flag in own.opts if flag[0] == "-")
        yield f"tamiz {name} {' '.join(flags)}"


def surface():
    return [*python_names(), *sorted(set(fitted_names())), *command_names()]


def test_the_public_surface_is_the_pinned_one():
    assert surface() == Path(__file__).with_name("public_surface.txt").read_text().splitlines()


if __name__ == "__main__":
    print("\n".join(surface()))
