"""How a model reads its input columns."""
