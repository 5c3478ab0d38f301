"""Spark as an engine: it moves blocks between tasks, and holds no mathematics."""
