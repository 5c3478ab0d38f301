"""The columns that a model derives from its inputs."""
