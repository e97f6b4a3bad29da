"""Knowledge that others have published: a file at an address, or the items of reports."""

from pathlib import Path, PurePosixPath

from fourfold.grammar.errors import FourfoldError, at
from fourfold.kb.knowledge.layers import Layer
from fourfold.kb.sites.beliefs import lines_of
from fourfold.kb.sites.validate import read_report
from fourfold.web import fetch
from fourfold.web.harvest.reports import harvest


def published_layers(source: Path | str) -> list[Layer]:
    """That of an address which ends in .txt, or else one for each report in a source."""
    if isinstance(source, str):
        with at(shown := fetch.public(source)):
            address = fetch.address(source)
            if (path := PurePosixPath(address.path)).suffix.lower() == ".txt":
                text = _text(fetch.download(address, fetch.FetchLimits()).content)
                return [Layer(path.stem, text, f"{shown}, line", is_published=True)]
    reports = (read_report(x.turtle) for x in harvest([source]).whole().reports)
    return [
        Layer(name, "\n".join(lines_of(x)), f"{name}, item", is_published=True, report=x.iri)
        for x in reports
        for name in [f"the report of {x.data_set.label}"]
    ]


def _text(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeError:
        raise FourfoldError("this is not text in UTF-8.") from None
