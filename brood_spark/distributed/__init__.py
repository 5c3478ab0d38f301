"""Spark as an engine: moves blocks between tasks, and holds no mathematics."""
