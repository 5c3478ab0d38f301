"""Tables in, results out, through Spark's file systems."""
