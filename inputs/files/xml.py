"""The one parser of untrusted XML, for XES, PMML and BKEF."""

from collections.abc import Callable
from xml.parsers import expat

from fourfold.grammar.errors import FourfoldError

MAX_DEPTH = 200
"""Trees are walked recursively. This leaves room for the elements around the deepest formula."""


def scan_xml(
    data: bytes,
    start: Callable[[str, dict[str, str], int], object],
    end: Callable[[str], object],
    text: Callable[[str], object] | None = None,
) -> None:
    """Report each start tag with its attributes and line, each end tag, and the text between.

    Only a document type can declare an entity or name a file to fetch, so one is refused.
    """
    parser, depth = expat.ParserCreate(), 0

    def enter(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_DEPTH:
            raise FourfoldError(f"the elements are nested more than {MAX_DEPTH} levels deep.")
        start(name, attributes, parser.CurrentLineNumber)

    def leave(name: str) -> None:
        nonlocal depth
        depth -= 1
        end(name)

    def refuse(*_: object) -> None:
        raise FourfoldError(
            f"line {parser.CurrentLineNumber}: fourfold follows no document type and expands no "
            "entities. Remove the <!DOCTYPE …>, which this format does not need."
        )

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = text, refuse
    try:
        parser.Parse(data, True)
    except FourfoldError:
        raise
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise FourfoldError(f"this is not well-formed XML: {error}.") from None
