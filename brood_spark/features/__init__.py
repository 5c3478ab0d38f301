"""Columns to a matrix and back. Roles are found on Spark; everything else applies to arrays."""
