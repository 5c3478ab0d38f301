"""Exact ball and nearest-neighbour search on arrays: one tree, one traversal, four questions."""
