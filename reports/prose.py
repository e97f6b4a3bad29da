"""Users' Markdown as HTML that runs no script and loads nothing."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from fourfold.kb.summaries.text import CITATION, has_words, markdown

if TYPE_CHECKING:
    from markdown_it.token import Token


class Block(NamedTuple):
    """A paragraph, a list or the like. One that has nothing but citations is empty."""

    html: Markup
    cited: list[int]


def blocks(text: str) -> Iterator[Block]:
    parser, lines, own = markdown(), text.split("\n"), list["Token"]()
    for token in parser.parse(text):
        own.append(token)
        if token.level == 0 and token.nesting <= 0:
            source = "\n".join(lines[slice(*own[0].map or (0,))])
            cited = list(map(int, CITATION.findall(source)))
            html = parser.renderer.render(list(map(_tamed, own)), parser.options, {})
            yield Block(Markup(html if has_words(source) or not cited else ""), cited)
            own = []


def rendered(text: str) -> Markup:
    return Markup().join(x.html for x in blocks(text))


def _tamed(token: "Token") -> "Token":
    """Headings stand below the page's own, and an image is a link to itself."""
    if token.type in ("heading_open", "heading_close"):
        token.tag = "h3" if token.tag in ("h1", "h2") else "h4"
    if token.children:
        token.children = [y for x in token.children for y in _without_image(x)]
    return token


def _without_image(token: "Token") -> Sequence["Token"]:
    if token.type == "link_open":
        token.attrSet("rel", "noreferrer")
    if token.type != "image":
        return [token]
    kind, address = type(token), token.attrs["src"]
    return [
        kind("link_open", "a", 1, {"href": address, "rel": "noreferrer"}),
        kind("text", "", 0, content=token.content or str(address)),
        kind("link_close", "a", -1),
    ]
