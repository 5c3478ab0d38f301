"""The Spark back end: DataFrames, connectors and remote files in, DataFrames out."""
