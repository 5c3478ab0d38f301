"""The checks behind `verify`: each method's rows against its definition, on a sample, by brute force."""
