"""Rows as arrays, hashes, exact sums and ranks, and the settings: what every layer shares."""
