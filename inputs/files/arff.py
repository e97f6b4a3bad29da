"""Weka's ARFF, with its rows in full or sparse."""

import re
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.files.columns import TextColumn
from fourfold.inputs.files.layout import column_names
from fourfold.inputs.files.records import Parsed, Records, check_cells

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_START = re.compile(r"(?i)(?:\s*+%.*+)*+\s*+@(relation|attribute)\s")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]++)\s*(\S.*)")
_CELL = re.compile(rf"""\s*+((?:\d++\s++)?(?:{_QUOTED})|[^,\t%]*+) *+(,|\t|%.*|$)""")
_WEIGHT = re.compile(r",\s*\{([^{}]*)\}$")
_JAVA = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d"}
_JAVA |= {"d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S"}
_JAVA |= {"SSS": "%f", "a": "%p", "EEE": "%a", "Z": "%z", "X": "%z", "XXX": "%z", "z": "%Z"}
"""The fields of Java's ``SimpleDateFormat``, as those of ``strptime``."""


class _Attribute(NamedTuple):
    name: str
    kind: str
    """"numeric", "nominal", "string", or the format of dates."""
    default: object = None
    """What a sparse row means by leaving it out: 0, or the first label."""


def is_arff(text: str) -> bool:
    return bool(_START.match(text[: 2**20]))


def read_arff(text: str) -> Parsed:
    stripped = enumerate(map(str.strip, text.split("\n")), 1)
    lines = ((i, x) for i, x in stripped if x and not x.startswith("%"))
    attributes, records = [], Records()
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if not line.lower().startswith("@relation"):
            with at(f"line {number}"):
                attributes.append(_attribute(line))
    names, rows = column_names([x.name for x in attributes]), list(lines)
    check_cells(len(rows), len(names))
    weight = "weight" + "_" * any(x.lower() == "weight" for x in names)
    weight *= any(_WEIGHT.search(x) for _, x in rows)
    for number, line in rows:
        with at(f"line {number}"):
            row = dict(zip(names, _row(_WEIGHT.sub("", line), attributes), strict=True))
            if weight:
                count = [*_WEIGHT.findall(line), "1"][0]
                row[weight] = _value(count, _Attribute(weight, "numeric"))
            records.add(row, number)
    found = records.parsed()
    for i, (x, column) in enumerate(zip(attributes, found.columns, strict=False)):
        if x.kind in ("nominal", "string") and isinstance(column, TextColumn):
            found.columns[i] = replace(column, declared=True)
    return found._replace(declared={"weight": weight} if weight else {})


def _attribute(line: str) -> _Attribute:
    found = _ATTRIBUTE.match(line)
    if not found or found[2].lower().startswith("relational"):
        raise FourfoldError("this is not a plain attribute, such as '@attribute heat numeric'.")
    name, kind = _unquoted(found[1]), found[2]
    if kind.startswith("{"):
        return _Attribute(name, "nominal", _unquoted(_cells(kind[1:].rpartition("}")[0])[0]))
    if kind.lower().startswith(("numeric", "real", "integer")):
        return _Attribute(name, "numeric", 0)
    if not kind.lower().startswith("date"):
        return _Attribute(name, "string")
    form = _unquoted(kind[4:].strip())
    fields = re.sub(r"'([^']*)'|([a-zA-Z])\2*", lambda x: x[1] or _JAVA.get(x[0], x[0]), form)
    return _Attribute(name, fields)


def _row(line: str, attributes: list[_Attribute]) -> list[object]:
    if not line.startswith("{"):
        cells = _cells(line.removesuffix(","))
        cells = line.split() if len(cells) == 1 < len(attributes) else cells
        if len(cells) != len(attributes):
            raise FourfoldError(f"there are {len(cells)} values for {len(attributes)} attributes.")
        return list(map(_value, cells, attributes))
    row = [x.default for x in attributes]
    for cell in filter(None, _cells(line[1:].rpartition("}")[0].replace("\t", " "))):
        found = re.fullmatch(r"([0-9]{1,9})\s+(.+)", cell)
        if not found or int(found[1]) >= len(row):
            raise FourfoldError(f"{cell[:40]!r} is not an attribute's number and a value.")
        row[int(found[1])] = _value(found[2], attributes[int(found[1])])
    if "}" not in line:
        raise FourfoldError("a brace is not closed.")
    return row


def _cells(line: str) -> list[str]:
    cells = []
    for found in _CELL.finditer(line):
        cells.append(found[1].strip())
        if found[2] not in (",", "\t"):
            break
    return cells


def _value(cell: str, attribute: _Attribute) -> object:
    if cell == "?":
        return None
    cell = _unquoted(cell)
    if attribute.kind in ("nominal", "string", ""):
        return cell
    try:
        if attribute.kind != "numeric":
            return datetime.strptime(cell, attribute.kind)
        return int(cell) if cell.isdigit() else float(cell)
    except (ValueError, re.error):
        name, kind, _ = attribute
        raise FourfoldError(f"{name!r} is {kind}, but {cell[:40]!r} is not.") from None


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or cell[0] != cell[-1] or cell[0] not in "'\"":
        return cell
    return re.sub(r"\\(.)", lambda x: " " if x[1] in "nrt" else x[1], cell[1:-1])
