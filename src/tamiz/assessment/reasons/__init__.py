"""A reason for every column. docs/reasons.md states the tests."""

from tamiz.assessment.reasons.explaining import explain, explain_table
from tamiz.assessment.reasons.wording import summarise

__all__ = ["explain", "explain_table", "summarise"]
