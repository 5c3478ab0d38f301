"""Splits, metrics, verdicts and segments."""
