"""CSV's quotes. Arrow's parser takes any quoting without complaint, so the grammar is checked here first."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from brood_spark.errors import InputError

LONGEST_RECORDS = 1 << 28  # bytes, without a line end that lies outside quotes


@dataclass(frozen=True)
class Quoting:
    delimiter: str
    quote: str = '"'
    backslash: bool = False  # a quote in a cell is \", as Spark writes it, instead of ""

    @functools.cached_property
    def _blanks(self) -> str:
        return " \t".replace(self.delimiter, "")

    @functools.cached_property
    def _inside(self) -> str:
        quote = self.quote
        return rf"(?:[^{quote}\\]|\\[\s\S])*" if self.backslash else f"[^{quote}]*(?:{quote}{quote}[^{quote}]*)*"

    @functools.cached_property
    def _ends(self) -> str:
        return f"{re.escape(self.delimiter)}\r\n"

    @functools.cached_property
    def _padding(self) -> str:
        return f"[{self._blanks}]*"

    def is_closed(self, lines: bytes) -> bool:
        """Tells whether the lines are validly quoted, and end outside quotes."""
        return self.quote.encode() not in lines or self._matches(lines, "")

    def is_open(self, lines: bytes) -> bool:
        """Tells whether the lines are validly quoted, and end within a quoted cell."""
        return self._matches(lines, f"{self._padding}{self.quote}{self._inside}")

    def _matches(self, lines: bytes, ending: str) -> bool:
        quoted = f"{self.quote}{self._inside}{self.quote}{self._padding}"
        bare = f"[^{self.quote}{self._blanks}{self._ends}][^{self._ends}]*"
        grammar = rf"\A(?:{self._padding}(?:{quoted}|{bare})?[{self._ends}])*{ending}\z"
        return pc.match_substring_regex(pa.scalar(lines, pa.large_binary()), grammar).as_py()

    def records(self, blocks: Iterable[bytes], file: str) -> Iterator[bytes]:
        """Joins blocks of whole lines into blocks of whole records."""
        held: list[bytes] = []
        for block in blocks:
            lines = self.quote.encode() + block if held else block
            held.append(block)
            if self.is_closed(lines):
                yield b"".join(held)
                held = []
            elif not self.is_open(lines):
                raise InputError(
                    f"A quoted cell in {file} holds a lone quote, or is never closed. "
                    f"Write a quote in a cell as {self.quote * 2}."
                )
            elif sum(map(len, held)) > LONGEST_RECORDS:
                break
        if held:
            raise InputError(f"A quote in {file} is never closed. Close it.")

    def standard(self, records: bytes) -> bytes:
        """Rewrites records as Arrow needs them: without padding before quotes, and with doubled quotes in cells."""
        quote = self.quote.encode()
        padded = pc.match_substring_regex(
            pa.scalar(records, pa.large_binary()), rf"(?:\A|[{self._ends}])[{self._blanks}]+{self.quote}"
        )
        if not self.backslash and not padded.as_py():
            return records

        def rewritten(cell: re.Match[bytes]) -> bytes:
            inside = cell[1]
            if self.backslash:
                inside = re.sub(rb"\\([\\%s])" % quote, rb"\1", inside).replace(quote, quote * 2)
            return quote + inside + quote

        cell = f"(?<![^{self._ends}]){self._padding}{self.quote}({self._inside}){self.quote}"
        return re.sub(cell.encode(), rewritten, records)
