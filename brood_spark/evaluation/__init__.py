"""Splits, exact metrics, verdicts and ranks, and the independent check of an output."""
