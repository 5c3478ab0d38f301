"""Boosted symmetric trees."""
