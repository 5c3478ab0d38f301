"""Keeps credentials out of messages, reports and fingerprints.

Every driver and store spells its credentials in its own way, so nothing here looks for them. The patterns
describe what is known to be harmless, such as a scheme, a host or a file's name, and all else is dropped.
"""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote, unquote

from brood_spark.core.settings import Settings

HIDDEN = "***"
SHORTEST_WORD = 4  # a shorter secret would match all over a message, so it is sought only after = or a quote

# The settings that name a place, and so may hold credentials.
PLACES = ("input", "output", "model", "against", "master", "mlflow.tracking_uri", "brood.directions")
# Connectors' options, in lower case. These name a place; the others only say what to read, and how.
PLACE_OPTIONS = {"url", "path", "basepath", "sfurl", "uri", "connection.uri", "host", "tempdir"}
HARMLESS_OPTIONS = set(
    """
    dbtable query preparequery table view collection keyspace dataset project parentproject filter pipeline
    database databasename schema currentschema sfdatabase sfschema sfwarehouse warehouse driver port sslmode
    partitioncolumn lowerbound upperbound numpartitions fetchsize querytimeout customschema isolationlevel
    versionasof timestampasof startingversion endingversion startingtimestamp endingtimestamp
    snapshot-id start-snapshot-id end-snapshot-id as-of-timestamp branch tag
    pathglobfilter modifiedbefore modifiedafter compression datetimerebasemode int96rebasemode avroschema
    mode encoding charset sep delimiter linesep quote escape comment nullvalue nanvalue emptyvalue locale
    dateformat timestampformat timestampntzformat timezone samplingratio rowtag dataaddress sheetname
    columnnameofcorruptrecord maxcolumns maxcharspercolumn
    """.split()  # noqa: SIM905
)

_TABLE = re.compile(r"table:(?:[\w-]+|`[^`]+`)(?:\.(?:[\w-]+|`[^`]+`))*")
_SCHEME = re.compile(r"(?i:jdbc:(?:[\w-]+:){0,2})(?://)?|(?:k8s://(?=https?://))?[A-Za-z][\w+.-]+://")
_HOST = r"(?:[\w.\\-]+|\[[\da-fA-F:]+\])(?::\d+)?"
_HOSTS = re.compile(rf"(?:{_HOST}(?:,{_HOST})*)?(?=[/?;#]|$)")
_AZURE_CONTAINER = re.compile(r"(?:abfs|wasb)s?://[a-z\d$-]+@")
_LOGIN = re.compile(r"[\w.%+~@-]*(?::(?!\d+[/?;#])[^=]*=*)?@")  # host:443/x@y is no login
_ORACLE_LOGIN = re.compile(r"\w*(?:/[^=]*=*)?@")
_SERVICE_PATH = re.compile(r"[\w./-]*")
_FILE_SYSTEM = re.compile(r"(?:file|hdfs|viewfs|s3[an]?|gs|abfss?|wasbs?|adl|oss|dbfs|ofs|o3fs)://")
# One part of a path. A ? counts as a wildcard only where what follows it cannot be a URL's query.
_NAME = re.compile(r"(?!.*:.*@)[^=?]*(?:\?[\d?*_.-]*|\?[\w?*.-]*\.[A-Za-z]{2,7})?")
_PARTITION = re.compile(r"[\w .*{},-]+=[^=;&?]*(?:\?[\d?*_.-]*)?|(?:\{?[\w-]+=[\w*.-]*[,}])+")
_START_OF_NAME = re.compile(r"[\w.*-]*")


class _Piece(NamedTuple):
    text: str
    harmless: bool


def harmless(text: str) -> str:
    """Returns an input, path or URI, with `***` in place of all that is not known to be harmless.

    >>> harmless("jdbc:sqlserver://db:1433;user=me;pwd=secret")
    'jdbc:sqlserver://db:1433;***'
    >>> harmless("s3a://lake/day=2026-0?/*.parquet")
    's3a://lake/day=2026-0?/*.parquet'
    """
    return "".join(piece.text if piece.harmless else HIDDEN for piece in _pieces(text) if piece.text)


def scrubbed(message: str, settings: Settings) -> str:
    """Removes the secrets that the settings hold from any text, such as a driver's error that echoes its URL."""
    return Secrets.among(dataclasses.asdict(settings)).removed_from(message)


def public_settings(settings: Settings) -> dict[str, object]:
    """Returns the settings as nested dictionaries with secrets hidden, fit for a report or a fingerprint."""
    return {key: _public(key, value) for key, value in dataclasses.asdict(settings).items()}


@dataclasses.dataclass(frozen=True)
class Secrets:
    """The strings that must not be shown."""

    words: frozenset[str] = frozenset()

    @staticmethod
    def among(settings: Mapping[str, object]) -> "Secrets":
        """Collects the secrets in a mapping of settings, whose keys are dotted or nested.

        The values need not be valid, so this works on settings that are refused.
        """
        dropped = (
            piece.text
            for key, text in _texts("", settings)
            for piece in _pieces_of_setting(key, text)
            if not piece.harmless
        )
        return Secrets(frozenset(spelling for text in dropped for spelling in _spellings(text) if spelling))

    def __or__(self, other: "Secrets") -> "Secrets":
        return Secrets(self.words | other.words)

    def removed_from(self, message: str) -> str:
        if not self.words:
            return message
        longest_first = sorted(self.words, key=lambda word: (-len(word), word))
        return re.sub("|".join(map(_pattern_of, longest_first)), HIDDEN, message)


def _pattern_of(word: str) -> str:
    if len(word) < SHORTEST_WORD:
        return rf"(?<=[='\"]){re.escape(word)}(?!\w)"
    return rf"(?:(?<![^\W_])|(?<=%\w\w)|(?!\w)){re.escape(word)}(?:(?![^\W_])|(?<!\w))"


def _spellings(dropped: str) -> Iterator[str]:
    """Yields the forms in which a secret may appear in a message.

    A library may echo all of it or one value in it, and may add or undo escapes.
    """
    words = [dropped]
    for parameter in re.split(r"[;&]", dropped) + re.findall(r"\w+=[^\s,;&()]+", dropped):
        name, equals, value = parameter.partition("=")
        if not _is_harmless_option(name.strip(), value):
            words += [parameter, value.strip("{}'\"")] if equals else [parameter]
    words += re.split(r"[:/]", dropped, maxsplit=1)[1:]  # the password of user:password
    for word in words:
        yield from (word, unquote(word), quote(word, safe=""), quote(word, safe="/=&;:"), repr(word)[1:-1])


def _is_harmless_option(name: str, value: str) -> bool:
    return name.lower() in HARMLESS_OPTIONS or value.lower() in ("true", "false")


def _pieces_of_setting(key: str, text: str) -> Iterable[_Piece]:
    key = re.sub(r"^compare\.(grid|variants\.[^.]+)\.", "", key)
    section, _, option = key.partition(".")
    if key in PLACES or (section == "read" and option.lower() in PLACE_OPTIONS):
        return _pieces(text)
    return [_Piece(text, section != "read" or _is_harmless_option(option, text))]


def _texts(key: str, value: object) -> Iterator[tuple[str, str]]:
    """Yields every single value of nested settings as text, with its dotted key."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _texts(f"{key}.{name}" if key else str(name), item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts(key, item)
    elif isinstance(value, str | int):
        yield key, str(value)


def _public(key: str, value: object) -> object:
    if isinstance(value, Mapping):
        return {name: _public(f"{key}.{name}", item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_public(key, item) for item in value]
    if not isinstance(value, str):
        return value
    return "".join(piece.text if piece.harmless else HIDDEN for piece in _pieces_of_setting(key, value) if piece.text)


def _pieces(text: str) -> Iterator[_Piece]:
    """Splits the text, in order, into pieces that are harmless and pieces that are not."""
    if _TABLE.fullmatch(text):
        yield _Piece(text, True)
    elif scheme := _AZURE_CONTAINER.match(text) or _SCHEME.match(text):
        yield _Piece(scheme[0], True)
        yield from _pieces_after_scheme(scheme[0], text[scheme.end() :])
    else:
        yield from _cut(text, _harmless_length_of_path(text))


def _pieces_after_scheme(scheme: str, rest: str) -> Iterator[_Piece]:
    holds_files = bool(_FILE_SYSTEM.match(scheme))
    hosts = _HOSTS.match(rest)
    # A password may hold any character, so user:12/34@host and Oracle's user/password@host start as hosts do.
    if "@" in rest and not (hosts and holds_files and ":" not in hosts[0]):
        login = (_LOGIN if scheme.endswith("//") else _ORACLE_LOGIN).match(rest)
        if not login or "@" in rest[login.end() :]:
            yield _Piece(rest, False)
            return
        yield _Piece(login[0][:-1], False)
        yield _Piece("@", True)
        rest = rest[login.end() :]
        hosts = _HOSTS.match(rest)
    length = hosts.end() if hosts else 0
    if hosts:
        path = rest[length:]
        length += _harmless_length_of_path(path) if holds_files else _length_of(_SERVICE_PATH, path)
    yield from _cut(rest, length)


def _harmless_length_of_path(path: str) -> int:
    length = 0
    for part in path.split("/"):
        if not (_NAME.fullmatch(part) or _PARTITION.fullmatch(part)):
            return length + _length_of(_START_OF_NAME, part)
        length += len(part) + 1
    return len(path)


def _length_of(pattern: re.Pattern[str], text: str) -> int:
    match = pattern.match(text)
    return match.end() if match else 0


def _cut(text: str, length: int) -> list[_Piece]:
    """Splits the text into a harmless start of `length` characters and a hidden rest.

    The mark that opens the hidden part stays, to show what kind of thing it was.
    """
    length += text[length : length + 1] in tuple("?;#&:=")
    return [_Piece(text[:length], True), _Piece(text[length:], False)]
