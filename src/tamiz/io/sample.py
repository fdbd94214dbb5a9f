"""Draw a sample of a file's rows: as they are read, for the formats that come in blocks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tamiz.data.readings.subjects import split_subjects
from tamiz.data.sampling import Block, Rule, Sample, draw, gather, usual_size
from tamiz.io.base import Contents, ReadOptions, Sampling, Stream, match, tidy
from tamiz.io.infer import is_na_a_label
from tamiz.io.source import Source
from tamiz.utils.errors import InputError


def _rule(options: ReadOptions, sampling: Sampling, n_columns: int) -> Rule:
    size = options.sample or usual_size(n_columns)
    return Rule(size, sampling.seed, sampling.task, sampling.groups is not None, sampling.weighted)


def _notes(sample: Sample, options: ReadOptions) -> list[str]:
    if not len(sample.positions):
        raise InputError("The target is empty. Name another with `target`.")
    notes = list(sample.notes)
    if notes and options.sample is None:
        notes[0] = f"The table is too large for the memory. {notes[0]} `sample` sets its size."
    if sample.n_unlabelled:
        notes.append(f"Dropped {sample.n_unlabelled:,} row(s) in which the target is missing.")
    return notes


def _split_subjects(frame: pd.DataFrame, target: str, sample: Sample) -> Any:
    return split_subjects(frame.drop(columns=target), frame[target], sample.share)


def _seeks_subjects(sampling: Sampling) -> bool:
    return sampling.has_target and sampling.groups is None and not sampling.independent_rows


def sample_stream(
    stream: Stream,
    wanted: dict[str, int],
    options: ReadOptions,
    sampling: Sampling,
    interpret: Callable[[Contents], Source],
) -> Source:
    """`wanted` has the positions of the columns that will be read."""
    target = groups = None
    if sampling.has_target:
        target = wanted[match(sampling.target or list(wanted)[-1], wanted)]
    if sampling.groups is not None:
        groups = wanted[match(sampling.groups, wanted)]

    def blocks() -> Iterator[Block]:
        columns = {at for at in (target, groups) if at is not None} or {min(wanted.values())}
        for block in stream.blocks(sorted(columns), whole_rows=True):
            assert block.unparsed is not None
            y = None if target is None else _targets(block, target, options)
            # As spelled, since 007 is a number only in the blocks that have no other text.
            labels = None if groups is None else _tidied(block.original([groups])[groups])
            yield Block(block.unparsed(), y, labels)

    rule = _rule(options, sampling, len(stream.first.names))
    sample = draw(lambda rule: gather(blocks(), rule), rule)
    notes = _notes(sample, options)
    contents = stream.parsed(sample.rows)
    contents.notes += notes
    source = interpret(contents)
    if _seeks_subjects(sampling) and (
        subjects := _split_subjects(source.frame, source.target(sampling.target), sample)
    ):
        del source, contents, sample  # The second sample needs their memory.
        return sample_stream(stream, wanted, options, replace(sampling, groups=subjects), interpret)
    source.class_weights = sample.weights
    del contents, sample
    pa.default_memory_pool().release_unused()  # The fit cannot use what Arrow has freed.
    return source


def _tidied(values: pd.Series) -> pd.Series:
    if values.dtype != object:
        return values
    codes, distinct = pd.factorize(values)
    return pd.Series(np.array([*map(tidy, distinct), None], object)[codes])


def _targets(block: Contents, column: int, options: ReadOptions) -> pd.Series:
    """The target as the parser gave it, with any ``NA`` that may turn out to be a label."""
    values = block.frame[column]
    if values.hasnans and not block.typed:
        labels = values.dropna().unique()
        if "NA" not in options.na and (not len(labels) or is_na_a_label(labels)):
            return values.astype(object).mask(
                _tidied(block.original([column])[column]) == "NA", "NA"
            )
    return values


def sample_source(source: Source, sampling: Sampling) -> None:
    """Keep only a sample of the rows of a table that is in memory."""
    frame = source.frame
    y: Any = frame[source.target(sampling.target)] if sampling.has_target else None
    groups = None if sampling.groups is None else frame[source.find(sampling.groups)]
    block = Block(pd.DataFrame({"row": np.arange(len(frame))}), y, groups)
    rule = _rule(source.options, sampling, len(source.names))
    rule = replace(rule, weighted=rule.weighted and source.weights is None)
    sample = draw(lambda rule: gather([block], rule), rule)
    if _seeks_subjects(sampling) and (
        subjects := _split_subjects(frame.iloc[sample.positions], y.name, sample)
    ):
        sample_source(source, replace(sampling, groups=subjects))
        return
    source.class_weights = sample.weights
    source.notes += _notes(sample, source.options)
    source.keep_rows(sample.positions)
