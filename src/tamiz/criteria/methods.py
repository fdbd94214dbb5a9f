"""The methods that have no `J`. Users give them as `criterion`, so they find them here."""

from tamiz.methods.all_relevant import AllRelevant
from tamiz.methods.auto.method import Auto
from tamiz.methods.knockoffs.method import Knockoffs
from tamiz.methods.stability import Stability

__all__ = ["AllRelevant", "Auto", "Knockoffs", "Stability"]
