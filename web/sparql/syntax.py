"""What must be known of a query's text, since Oxigraph does not show its syntax tree.

``reports/static/query-worker.js`` does the same in the browser.
"""

import re
from itertools import pairwise, takewhile

from pyoxigraph import NamedNode, QuerySolutions, Store

from fourfold.ontology.vocabulary import PREFIXES

_TOKEN = re.compile(
    r'''"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\'|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*\''''
    r"""|<[^<>"{}|^`\s]*>|#[^\n\r]*|[?$]\w+|[\w:](?:\\.|[\w:%-]|\.(?=[\w:]))*|[{}]""",
    re.DOTALL,
)
_QUERIES = {"SELECT", "ASK", "CONSTRUCT", "DESCRIBE"}
_UPDATES = {"INSERT", "DELETE", "DROP", "CLEAR", "LOAD", "CREATE", "ADD", "MOVE", "COPY", "WITH"}


def unescape_letters(query: str) -> str:
    """The query with its escaped ASCII letters decoded. SPARQL allows escapes even in keywords."""
    letter = r"\\(?:u|U0000)00([46][1-9a-fA-F]|[57][0-9aA])"
    return re.sub(letter, lambda found: chr(int(found[1], 16)), query)


def _parts(query: str) -> tuple[list[str], list[str]]:
    """The words, names, texts and braces of a query's prologue, and of the rest."""
    tokens = [x for x in _TOKEN.findall(unescape_letters(query)) if not x.startswith("#")]
    prologue = list(takewhile(lambda x: x.upper() not in _QUERIES | _UPDATES, tokens))
    return prologue, tokens[len(prologue) :]


def is_update(text: str) -> bool:
    """Whether a text begins as an update does."""
    prologue, body = _parts(text)
    is_declared = not prologue or prologue[0].upper() in ("PREFIX", "BASE")
    return len(body) > 1 and is_declared and body[0].upper() in _UPDATES


def default_graphs(query: str) -> list[NamedNode]:
    """The graphs that a valid query names with FROM, each once."""
    prologue, body = _parts(query)
    names = [y for x, y in pairwise(body) if x.upper() == "FROM" and y.upper() != "NAMED"]
    return _resolved(prologue, names)


def own_terms(query: str) -> list[NamedNode]:
    """The names in fourfold's namespace that a valid query looks for."""
    prologue, body = _parts(query)
    if [x.upper() for x in body[:2]] == ["CONSTRUCT", "{"]:  # Its template may coin new ones.
        body = body[body.index("}") :]
    names = [x for x in body if x.startswith(("ff:", f"<{PREFIXES['ff']}"))]
    found = _resolved(prologue, names)
    return [x for x in found if x.value.startswith(PREFIXES["ff"]) and x.value != PREFIXES["ff"]]


def _resolved(prologue: list[str], names: list[str]) -> list[NamedNode]:
    """The IRIs that some names stand for, as Oxigraph reads them."""
    if not names:
        return []
    query = f"{' '.join(prologue)} SELECT ?x {{ VALUES ?x {{ {' '.join(names)} }} }}"
    solutions = Store().query(query, prefixes=PREFIXES)
    assert isinstance(solutions, QuerySolutions)
    return list(dict.fromkeys(x["x"] for x in solutions))
