"""`resample`, with a task that kills its own executor once during generation and once during reconciliation."""

import sys
from pathlib import Path

import psutil

from brood_spark.cli import main
from brood_spark.sampling import brood, waves

FOLDER = Path.cwd()


def killing(stage, cell):
    marker = FOLDER / f"killed-{stage}"
    if cell.index == 3 and not marker.exists():
        marker.touch()
        next(
            parent for parent in psutil.Process().parents() if "CoarseGrainedExecutorBackend" in str(parent.cmdline())
        ).kill()
        sys.exit(1)
    return cell


if __name__ == "__main__":
    brood._one_visit_will_do = lambda *_: False  # so that cached cells are lost
    take = waves.Waves.next
    meet = brood._meet_all_cells
    waves.Waves.next = lambda self, size, rules, narrow: take(
        self, size, rules, lambda cell, *rest: narrow(killing("generation", cell), *rest)
    )
    brood._meet_all_cells = lambda cells, *rest: meet(cells.map(lambda cell: killing("reconciliation", cell)), *rest)
    main(["resample", *sys.argv[1:]])
