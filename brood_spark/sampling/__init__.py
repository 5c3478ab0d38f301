"""The methods. Each is written once against `Blocks`, for memory and for Spark."""
