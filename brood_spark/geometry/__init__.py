"""Exact radius and nearest-neighbour search on arrays: one k-d tree, one traversal, four kinds of query."""
