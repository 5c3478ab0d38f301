"""The Python API on Spark, pandas, polars and Arrow tables."""
