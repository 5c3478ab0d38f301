"""Case-control sampling for large tables: all positives, and the negatives that a pilot model suspects.

What trees can learn about a rare class is bounded by its positives and by the negatives that resemble them (Fithian
and Hastie 2014). The pilot and the rule are those of `hard_negatives`. Each drawn negative is weighted by the inverse
of its chance, so the probabilities need no correction.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from brood_spark.core.blocks import Blocks
from brood_spark.core.hashing import mix, unit
from brood_spark.core.rows import Rows, block_rows, in_large_blocks
from brood_spark.core.settings import Settings
from brood_spark.core.survey import lowest, sample_rows
from brood_spark.encoders.column import NATIVE_LEVELS
from brood_spark.encoders.encoder import Encoder
from brood_spark.encoders.fitting import encoded_table
from brood_spark.engines.local import Local, kept_where_it_fits
from brood_spark.inputs.dataset import Dataset
from brood_spark.learners.pilot import pilot_scores
from brood_spark.sampling.undersample import Pilot, suspicion

FEWEST_NEGATIVES = 100_000
LARGEST_SHARE = 0.5  # of the negatives. A larger draw saves too little
SALT = 100_000  # keeps this draw independent of the others


@dataclass(frozen=True)
class CaseControl:
    few_levelled: list[int]  # the categoricals that the pilot reads. Drawing by others would blur their evidence
    encoder: Encoder
    pilot: Pilot
    rate: float  # a negative is drawn with the chance 1 - exp(-rate × its suspicion)
    share: float  # of the negatives, on average
    seed: int
    on_driver: bool  # whether a small draw may be collected

    @staticmethod
    def of(data: Dataset, training: Blocks[Rows], settings: Settings) -> "CaseControl | None":
        """Fits the pilot to a sample of the `training` rows. Returns None where a draw would save too little."""
        negatives, positives = data.counts.tolist()
        each = settings.train.negatives_per_positive
        share = max(each * positives, FEWEST_NEGATIVES) / negatives
        if not each or share > LARGEST_SHARE:
            return None
        schema = data.schema
        size = sample_rows(len(schema.names))

        def thinned(rows: Rows) -> Rows:
            return Rows.concat(
                lowest(rows[rows.label == label], lambda own: mix(own.records), size) for label in (0, 1)
            )

        columns = [column for column, levels in enumerate(schema.levels) if len(levels) <= NATIVE_LEVELS]
        if len(schema.numeric) == len(schema.dates) and not columns:
            columns = list(range(len(schema.levels)))
        sample = training.map(thinned).reduce(lambda a, b: thinned(Rows.concat([a, b])))
        sample = sample.but(levels=sample.levels[:, columns])
        narrow = replace(
            schema,
            categorical=[schema.categorical[column] for column in columns],
            levels=[schema.levels[column] for column in columns],
        )
        small = replace(data, rows=Local([sample]), schema=narrow, label_lag=None)
        encoder, table = encoded_table(small, small.rows, "native")
        balanced = replace(table, real_counts=data.counts)  # the sample may hold as many positives as negatives
        pilot = pilot_scores(balanced, encoder, replace(settings, method="hard_negatives"))
        assert pilot
        rates = suspicion(pilot(encoder.encode(sample[sample.label == 0], training=True)))
        rate = optimize.brentq(lambda rate: -np.expm1(-rate * rates).mean() - share, 0, 100)
        on_driver = (settings.engine.workers or 1) == 1
        return CaseControl(columns, encoder, pilot, float(f"{rate:.6g}"), share, settings.seed, on_driver)

    def drawn(self, rows: Rows) -> Rows:
        """Keeps the positives and the drawn negatives, each weighted by the inverse of its chance."""
        lots = unit(mix(self.seed, rows.records, rows.source, SALT))
        highest_chance = -np.expm1(-self.rate * suspicion(np.ones(1)))
        possible = (rows.label == 1) | (lots < highest_chance)  # the pilot need not score the others
        rows = rows[possible]
        narrow = self.encoder.encode(rows.but(levels=rows.levels[:, self.few_levelled]), training=True)
        chances = np.where(rows.label == 1, 1.0, -np.expm1(-self.rate * suspicion(self.pilot(narrow))))
        return rows.but(weight=rows.weights / chances)[lots[possible] < chances]

    def dataset(self, data: Dataset) -> Dataset:
        """Draws and caches the rows."""
        rows = data.rows.map(self.drawn)
        expected = data.counts[0] * self.share + data.counts[1]
        most = block_rows(len(data.schema.names))
        rows = rows.by_task(lambda blocks: in_large_blocks(blocks, most))
        rows = kept_where_it_fits(rows, expected * len(data.schema.names)) if self.on_driver else rows.keep()
        if isinstance(rows, Local):  # without tasks, the blocks are still as small as the draw left them
            rows = Local(in_large_blocks(rows.items, most))
        counts = rows.map(lambda block: np.bincount(block.label, minlength=2)).reduce(np.add)
        return replace(data, rows=rows, counts=counts, weight_scale=data.size / counts.sum())
