"""Encodings, as functions of arrays."""
