"""Write a table as ARFF."""

import pandas as pd

from tamiz.data.files.arff_syntax import quote
from tamiz.data.files.labels import label_order
from tamiz.data.files.output import Output, in_utc, spells


def arff_text(output: Output, relation: str) -> str:
    lines = [f"@relation {quote(relation)}", ""]
    columns = []
    for name, values in output.values.items():
        spelled = None if output.spelled is None else output.spelled[name]
        kind, words = _attribute(values, spelled)
        lines.append(f"@attribute {quote(str(name))} {kind}")
        columns.append(["?" if gap else w for w, gap in zip(words, values.isna(), strict=True)])
    if output.weights is not None:
        columns.append([f"{{{weight}}}" for weight in output.weights.tolist()])
    return "\n".join([*lines, "", "@data", *map(",".join, zip(*columns, strict=True)), ""])


def _attribute(values: pd.Series, spelled: pd.Series | None) -> tuple[str, list[str]]:
    """A column's declared type, and its words. Those for gaps are of no account."""
    if values.dtype.kind == "M":
        moments = in_utc(values)
        stamps = moments.dt.strftime("%Y-%m-%dT%H:%M:%S.%f").fillna("")
        if (moments.dt.microsecond > 0).any():
            return "date \"yyyy-MM-dd'T'HH:mm:ss.SSS\"", [stamp[:-3] for stamp in stamps]
        return "date", [stamp[:-7] for stamp in stamps]
    if values.dtype.kind == "b" and spelled is not None:
        first_spellings = spelled.str.strip().groupby(values).first()
        values = values.astype(object).map(first_spellings)
    texts = list(map(str, values.astype(object)))
    is_number = pd.api.types.is_numeric_dtype(values) and values.dtype.kind != "b"
    if spelled is not None and is_number:
        pairs = zip(map(str.strip, spelled), texts, strict=True)
        texts = [w if text != str(pd.NA) and spells(w, float(text)) else text for w, text in pairs]
    if is_number:
        return "numeric", [text.replace("inf", "Infinity") for text in texts]
    is_declared = isinstance(values.dtype, pd.CategoricalDtype)
    # In one order whatever the rows', since Weka wants the same header for training and testing.
    found = sorted(map(str, values.dropna().unique()), key=label_order)
    levels = values.cat.categories if is_declared else found
    words = list(map(quote, texts))
    if not is_declared and len(levels) == values.count():
        return "string", words
    return "{" + ",".join(quote(str(level)) for level in levels) + "}", words
