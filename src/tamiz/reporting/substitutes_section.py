"""The report's section on the dropped columns that could replace the kept ones."""

from tamiz.reporting import tables
from tamiz.reporting.figures import Section
from tamiz.reporting.findings import MOST_REPLACED, Findings
from tamiz.reporting.wording import say_change
from tamiz.utils.display import score_name


def replacements(found: Findings) -> Section | None:
    if found.result is None or (pairs := found.substitutes) is None or pairs.empty:
        return None
    scoring, n_kept = pairs.attrs["scoring"], len(found.result.best.names)
    best = pairs.drop_duplicates("kept")
    others = [
        ", ".join(map(str, pairs["substitute"][pairs["kept"] == name].tolist()[1:]))
        for name in best["kept"]
    ]
    among = f", of the first {MOST_REPLACED}" * (n_kept > MOST_REPLACED)
    section = Section("substitutes", "What could replace a column")
    section.paragraphs.append(
        f"Dropped columns could stand in for these kept ones{among}. That helps if one cannot be "
        "measured. Where a swap costs little, other rows may choose either column, which lowers "
        "the stability and does no harm."
    )
    swapped, dropped = (
        [say_change(-loss, scoring) for loss in best[name]] for name in ("loss", "loss_without")
    )
    section.listing = tables.Listing([
        tables.names("Kept", best["kept"]),
        tables.names("Best substitute", best["substitute"]),
        tables.texts("If swapped", swapped, "number"),
        tables.texts("If just dropped", dropped, "number"),
        *([tables.names("Others", others)] if any(others) else []),
    ])  # fmt: skip
    section.footnote = (
        f"The changes are in the held-out {score_name(scoring)}, for one column at a time. "
        "tamiz.substitutes tries more columns."
    )
    return section
