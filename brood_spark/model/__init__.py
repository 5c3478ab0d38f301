"""The fitted pipeline that users store and score with."""
