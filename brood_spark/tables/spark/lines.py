"""The bytes of text files that only Spark's connectors reach."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypeVar
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from brood_spark.core.blocks import Blocks
from brood_spark.core.rows import run_starts
from brood_spark.engines.files import unglobbed
from brood_spark.engines.spark.blocks import SparkBlocks
from brood_spark.engines.spark.engine import SparkEngine
from brood_spark.tables.data_file import DataFile
from brood_spark.tables.formats.lines import Run, RunReader

T = TypeVar("T")


def remote_runs(engine: SparkEngine) -> RunReader:
    """Returns a `RunReader` that reads files through Spark's text source.

    Spark cuts the files at line feeds and decodes nothing, so the lines join up to the bytes again.
    """

    def lines(files: list[DataFile]) -> DataFrame:
        text = engine.spark.read.options(lineSep="\n", recursiveFileLookup=True).text([unglobbed(f.uri) for f in files])
        return text.selectExpr("_metadata.file_path path", "_metadata.file_block_start start", "binary(value) line")

    def read(files: list[DataFile], whole: Collection[DataFile], consume: Callable[[Run], Iterable[T]]) -> Blocks[T]:
        by_uri = {file.uri: file for file in files}

        def runs(batches: Iterator[pa.RecordBatch]) -> Iterator[T]:
            for (path, start), stretches in itertools.groupby(_stretches(batches), lambda stretch: stretch[:2]):
                pieces = (b"\n" + stretch[2] if i else stretch[2] for i, stretch in enumerate(stretches))
                yield from consume(Run(by_uri[unquote(path)], not start, pieces))

        frames = []
        if cut := [file for file in files if file not in whole]:
            frames.append(lines(cut))
        if uncut := [file for file in files if file in whole]:
            numbered = lines(uncut).selectExpr("*", "monotonically_increasing_id() number")
            ordered = numbered.repartition(len(uncut), "path").sortWithinPartitions("path", "start", "number")
            frames.append(ordered.selectExpr("path", "0L start", "line"))
        return SparkBlocks.of_frame(engine, frames[0].union(frames[1]) if frames[1:] else frames[0], runs)

    return read


def _stretches(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[str, int, bytes]]:
    """Yields (file, the start of its split, joined lines) for each stretch of a batch that comes from one split."""
    for batch in filter(len, batches):
        files = pc.dictionary_encode(batch["path"]).indices.to_numpy()
        starts = np.flatnonzero(run_starts(files) | run_starts(batch["start"].to_numpy()))
        joined = pc.binary_join(pa.ListArray.from_arrays(np.append(starts, len(batch)), batch["line"]), b"\n")
        for row, lines in zip(starts.tolist(), joined.to_pylist(), strict=True):
            yield batch["path"][row].as_py(), batch["start"][row].as_py(), lines
