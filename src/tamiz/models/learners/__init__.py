"""Boosted trees and a penalised linear model, on any target's loss."""
