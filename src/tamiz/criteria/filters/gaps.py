"""What the filters that count values can do with a gap."""

from typing import Literal, get_args

from tamiz.support.errors import check_choice

Missing = Literal["distribute", "separate"]


def distributes(missing: Missing) -> bool:
    """Whether gaps are shared among the known values, instead of being one more value."""
    check_choice("missing", missing, get_args(Missing))
    return missing == "distribute"
