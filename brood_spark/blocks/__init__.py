"""A table as a collection of array blocks, and statistics that do not depend on how it is cut up.

Every algorithm is written once against `Blocks`. `Local` runs it in memory, `SparkBlocks` on a cluster.
"""

from brood_spark.blocks.collection import Blocks, Gang, Local
from brood_spark.blocks.rows import BROOD, OVERSAMPLED, REAL, Rows

__all__ = ["BROOD", "OVERSAMPLED", "REAL", "Blocks", "Gang", "Local", "Rows"]
