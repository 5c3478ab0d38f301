"""Scores one row by walking all trees at once. A call to XGBoost costs more than that before it reaches a tree."""

import numpy as np

from brood_spark.learners.trees.nodes import NO_CHILD, Nodes


class Walk:
    """Trees that are ready for single rows. It adds in single precision and in order, as XGBoost does."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        itself = np.arange(len(nodes.children))[:, None]
        self.onward = np.where(nodes.children == NO_CHILD, itself, nodes.children)  # a leaf leads to itself
        self.values = nodes.value.astype(np.float32)
        self.depth = sum(1 for _ in nodes.paths())

    def margin(self, row: np.ndarray) -> float:
        """Computes the log-odds of one row of float32 values (columns,)."""
        reached = self.nodes.roots
        columns = row[:, None]
        for _ in range(self.depth):
            reached = self.onward[reached, self.nodes.goes_right(reached, columns)[:, 0].view(np.uint8)]
        return float(np.append(self.nodes.base, self.values[reached]).cumsum()[-1])
