"""The stated limits. Input past one is refused before any heavy work."""

FEATURES = 2_000
CLASSES = 1_000
DIRECTIONS = 256
LEVELS = 1_000_000  # over all categorical features; the driver holds them
ARTIFICIAL_ROWS = 2_000_000_000
UNPACKED_BYTES = 1 << 30  # of a zip archive, a workbook, a JSON array or one line
MAGNITUDE = 1e100  # of a feature's value; squared distances must not overflow
