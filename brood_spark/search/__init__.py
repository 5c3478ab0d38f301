"""Chooses what to fit, and fits it."""
