"""What a model remembers of its rows, to tell later how far a batch has moved."""

from dataclasses import dataclass

import numpy as np

from brood_spark.core.records import Json
from brood_spark.model.bins import Bins
from brood_spark.model.feed import FeedCheck


@dataclass(frozen=True)
class Reference:
    bins: Bins
    counts: np.ndarray  # (p + c, BINS): of the rows that the model learnt from
    score_edges: np.ndarray
    score_counts: np.ndarray  # (BINS,): of the scores that it gives rows that it did not learn from
    feed: FeedCheck

    def stored(self) -> Json:
        return {
            "edges": self.bins.edges,
            "common": self.bins.common,
            "counts": self.counts,
            "score_edges": self.score_edges,
            "score_counts": self.score_counts,
            **self.feed.stored(),
        }

    @staticmethod
    def restored(stored: Json) -> "Reference":
        edges = [np.array(edges, float) for edges in stored["edges"]]
        common = [np.array(codes, int) for codes in stored["common"]]
        return Reference(
            bins=Bins(edges, common),
            counts=np.array(stored["counts"]),
            score_edges=np.array(stored["score_edges"]),
            score_counts=np.array(stored["score_counts"]),
            feed=FeedCheck.restored(stored),
        )
