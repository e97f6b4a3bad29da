"""Untrusted XML to a tree of plain names, and trees back to bytes."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import AbstractContextManager
from copy import deepcopy
from math import isnan
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, indent, tostring

from fourfold.grammar.errors import FourfoldError, at
from fourfold.inputs.files.xml import scan_xml

EXTENDER = "fourfold"
"""The extender of the extensions that carry what PMML has no place for."""

_LINE, _PREFIX = " line", " prefix"  # No attribute of a document has a space in its name.
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def parse_xml(data: bytes) -> Element:
    """The tree of a document, without namespaces, which differ between tools."""
    builder = TreeBuilder()

    def start(name: str, attributes: dict[str, str], line: int) -> None:
        prefix, colon, tag = name.rpartition(":")
        builder.start(tag, attributes | {_LINE: str(line), _PREFIX: prefix + colon})

    scan_xml(data, start, lambda name: builder.end(name.rpartition(":")[2]), builder.data)
    return builder.close()


def at_element(element: Element) -> AbstractContextManager[None]:
    """Put an element's line in front of any error raised inside."""
    return at(f"line {element.get(_LINE)}")


def tidy_text(text: str | None) -> str:
    """Text without the line breaks and indentation that formatting a document puts into it."""
    return " ".join(unicodedata.normalize("NFC", text or "").split())


def find_texts(element: Element, path: str) -> Iterator[str]:
    return (tidy_text(x.text) for x in element.iterfind(path))


def required_attribute(element: Element, key: str) -> str:
    if not (value := tidy_text(element.get(key))):
        raise FourfoldError(f"this <{element.tag}> lacks its {key!r}.")
    return value


def parse_number(text: str, what: str) -> float:
    try:
        if not isnan(value := float(text)):
            return value
    except ValueError:
        pass
    raise FourfoldError(f"{what} is {text[:40]!r}, which is not a number.")


def parse_count(text: str, what: str, most: int) -> int:
    value = parse_number(text, what)
    if not 0 <= value <= most or not value.is_integer():
        raise FourfoldError(f"{what} is {text[:40]!r}, not a whole number from 0 to {most:,}.")
    return int(value)


def read_extension(element: Element, name: str) -> str | None:
    """The value of one of fourfold's own extensions, or None."""
    found = element.find(f"Extension[@extender='{EXTENDER}'][@name='{name}']")
    return None if found is None else found.get("value", "")


def add_child(parent: Element, tag: str, text: object = None, /, **attributes: object) -> Element:
    """Append a new child and return it. Attributes that are None are left out."""
    child = SubElement(parent, tag, {x: str(y) for x, y in attributes.items() if y is not None})
    child.text = None if text is None else str(text)
    return child


def add_extensions(parent: Element, **values: object) -> None:
    """Add fourfold's own extensions, for the values that are not None."""
    for name, value in values.items():
        if value is not None:
            add_child(parent, "Extension", extender=EXTENDER, name=name, value=value)


def as_written(root: Element) -> Element:
    """A copy of a parsed tree with its prefixes again, and without the spaces between its tags."""
    copy = deepcopy(root)
    for element in copy.iter():
        element.attrib.pop(_LINE, None)
        element.tag = element.attrib.pop(_PREFIX, "") + element.tag
        if len(element) and not (element.text or "").strip():
            element.text = None
        if not (element.tail or "").strip():
            element.tail = None
    return copy


def to_xml(root: Element) -> bytes:
    indent(root, " ")
    text = tostring(root, encoding="unicode").replace("\r", "&#13;")
    if found := _NOT_IN_XML.search(text):
        around = text[max(0, found.start() - 20) : found.end() + 20]
        raise FourfoldError(f"XML cannot hold the control character in {around!r}.")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()
