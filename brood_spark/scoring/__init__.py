"""The stored model: loading, scoring and explaining. It imports neither Spark, numba nor Matplotlib."""
