"""JSON Lines, or a JSON list of objects. A nested key becomes a column such as ``event.code``."""

import json
import re
from collections.abc import Iterator
from typing import Any

from fourfold.grammar.errors import MAX_NESTING, FourfoldError
from fourfold.inputs.files.records import Parsed, Records

_START = re.compile(r'\s*(\[\s*)?\{\s*"(?:[^"\\\n]|\\.)*"\s*:')
_GAP = re.compile(r"[\s,\x1e]*")


def is_json(text: str) -> bool:
    return bool(_START.match(text[:10_000]))


def read_json(text: str) -> Parsed:
    records = Records()
    for value, line in _values(text):
        if not isinstance(value, dict):
            raise FourfoldError(f'line {line}: a row is an object, such as {{"heat": 70}}.')
        records.add(dict(_flattened(value, "", line)), line)
    return records.parsed()


def _values(text: str) -> Iterator[tuple[object, int]]:
    """Each row with its line. A document that is one list, or holds one, has its rows there."""
    decoder, line, counted = json.JSONDecoder(), 1, 0
    start = first = _after_gap(text, 0)
    while start < len(text):
        line += text.count("\n", counted, start)
        try:
            value, stop = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise FourfoldError(f"line {error.lineno}: this is not JSON ({error.msg}).") from None
        except (RecursionError, ValueError):
            raise FourfoldError(f"line {line}: this is nested too deeply or too long.") from None
        counted, start = start, _after_gap(text, stop)
        rows = _rows_within(value) if (counted, start) == (first, len(text)) else [value]
        yield from ((x, line) for x in rows)


def _after_gap(text: str, position: int) -> int:
    found = _GAP.match(text, position)
    return found.end() if found else position


def _rows_within(document: Any) -> list[object]:
    if isinstance(document, list):
        return document
    inner = document.values() if isinstance(document, dict) else ()
    lists = [x for x in inner if isinstance(x, list) and x and isinstance(x[0], dict)]
    return lists[0] if len(lists) == 1 else [document]


def _flattened(
    record: dict[str, Any], prefix: str, line: int, depth: int = 1
) -> Iterator[tuple[str, object]]:
    if depth > MAX_NESTING:
        raise FourfoldError(f"line {line}: objects are nested more than {MAX_NESTING} deep.")
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.", line, depth + 1)
        elif isinstance(value, list):
            yield prefix + key, json.dumps(value, ensure_ascii=False)
        else:
            yield prefix + key, value
