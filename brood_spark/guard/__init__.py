"""The guard, which tells how unlike the training rows a row is."""
