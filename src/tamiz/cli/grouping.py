"""Let commands share their options, as dataclasses whose fields are the flags."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any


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
        value, flag = getattr(group, field.name), "--" + field.name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value != field.default:
            words += [f"{flag}={item}" for item in (value if isinstance(value, list) else [value])]
    return words
