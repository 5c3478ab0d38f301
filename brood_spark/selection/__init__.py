"""Splits, trials, `auto`, metrics and verdicts."""
