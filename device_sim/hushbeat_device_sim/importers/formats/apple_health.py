"""Apple Health's `export.xml`.

Real exports are not well-formed: they have a broken DTD, forbidden bytes, and attribute names
with spaces. An XML parser stops at each of these, so the heart-rate tags are scanned for instead.
"""

import re
from collections.abc import Iterator

from hushbeat_device_sim.importers import markup
from hushbeat_device_sim.importers.batch import Batch, parse_bpm
from hushbeat_device_sim.importers.problems import DamagedError
from hushbeat_device_sim.importers.source import Source
from hushbeat_device_sim.importers.timestamps import parse_stamp

_TYPE = "HKQuantityTypeIdentifierHeartRate"
_MENTION = re.compile(rf"{_TYPE}[\"']")
# The layout that iPhones write, which needs no look at the other attributes.
_USUAL_RECORD = re.compile(
    rf'<Record type="{_TYPE}"[^<]*\sunit="(count/min)"(?: creationDate="[^"]*+")? '
    r'startDate="([^"]*+)" endDate="[^"]*+" value="([^"]*+)"'
)
_ANY_RECORD = re.compile(r"<Record\s[^<]*")
_ATTRIBUTE = re.compile(r"""(?<![^\s"'])([^\s="']++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_COMMENT = re.compile(r"<!--.*?(-->|\Z)", re.DOTALL)
_END = re.compile(r"</HealthData\s*>|<HealthData[^<>]*/>")
_PER_MINUTE = {"count/min": 1, "": 1, "count/s": 60}


def recognises(source: Source) -> bool:
    return markup.root_name(source) == "HealthData"


def read(source: Source, batch: Batch) -> None:
    batch.format = "apple_health"
    last_piece = ""
    for piece in _without_comments(markup.body(source)):
        for unit, start, value in _records(piece):
            if unit in _PER_MINUTE:
                batch.add(parse_stamp(start), parse_bpm(value) * _PER_MINUTE[unit])
            else:
                batch.skip("the unit is not beats a minute")
        if "<" in piece:
            last_piece = piece
    if not _END.match(last_piece, max(0, last_piece.rfind("<"))):
        raise DamagedError("it ends before </HealthData>")


def _records(piece: str) -> list[tuple[str, str, str]]:
    """The unit, start and value of each heart-rate record."""
    usual = _USUAL_RECORD.findall(piece)
    if len(usual) == len(_MENTION.findall(piece)):
        return usual
    tags = (tag for tag in _ANY_RECORD.findall(piece) if _TYPE in tag)
    records = ({name: a or b for name, a, b in _ATTRIBUTE.findall(tag)} for tag in tags)
    return [
        (record.get("unit", ""), record.get("startDate", ""), record.get("value", ""))
        for record in records
        if record.get("type") == _TYPE
    ]


def _without_comments(pieces: Iterator[str]) -> Iterator[str]:
    still_open = False
    for piece in pieces:
        if still_open or "!" in piece:
            piece = "<!--" * still_open + piece
            still_open = _COMMENT.findall(piece)[-1:] == [""]
            piece = _COMMENT.sub("", piece)
        yield piece
