"""SPARQL over reports. A query runs in a process of its own, since only that can be stopped."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pyoxigraph import QueryResultsFormat, QueryTriples, RdfFormat, Store

from fourfold.grammar.errors import FourfoldError
from fourfold.kb.store import load
from fourfold.ontology.vocabulary import PREFIXES

_REFUSED = 2


def ask(query: str, files: Sequence[Path], timeout: float | None = None) -> bytes:
    """The answer: SPARQL's JSON for SELECT and ASK, and N-Triples for CONSTRUCT and DESCRIBE."""
    request = json.dumps({"query": query, "files": list(map(str, files))}).encode()
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=request,
            capture_output=True,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise FourfoldError(
            f"the query was stopped after {timeout:g} s. Narrow it, or allow more time."
        ) from None
    if child.returncode == _REFUSED:
        raise FourfoldError(json.loads(child.stdout))
    if child.returncode:
        raise FourfoldError("the query ran out of memory, or is nested too deeply. Simplify it.")
    return child.stdout


def _check(query: str) -> None:
    """Refuse what does not parse, and SERVICE, which Oxigraph would send over the network.

    The parser itself tells a keyword from a name or text: only a keyword minds being misspelt.
    """
    try:
        Store().query(re.sub("(?i)(servi)c(e)", r"\1x\2", query), prefixes=PREFIXES)
    except SyntaxError as error:
        found = re.search(r"at (\d+):(\d+)", str(error))
        lines = query.split("\n")
        line = min(int(found[1]), len(lines)) if found else 1
        if re.search(r"(?i)(?<![?$:/#\"'])service", query):
            cause = "it calls SERVICE, which is not followed, or is not valid SPARQL"
        elif re.search(r"(?im)^\s*(insert|delete|drop|clear|load|create)\b", query):
            cause = "reports cannot be updated"
        else:
            cause = "this is not valid SPARQL, or a prefix is not declared"
        place = f", line {line}, at or before column {found[2]}" if found else ""
        raise FourfoldError(
            f"the query{place}: {cause}.\n  {lines[line - 1].strip()[:200]}"
        ) from None


def _answer() -> None:
    request = json.load(sys.stdin.buffer)
    try:
        _check(request["query"])
        result = load(map(Path, request["files"])).query(request["query"], prefixes=PREFIXES)
        if isinstance(result, QueryTriples):
            answer = result.serialize(format=RdfFormat.N_TRIPLES)
        else:
            answer = result.serialize(format=QueryResultsFormat.JSON)
    except (FourfoldError, RuntimeError, SyntaxError) as error:
        print(json.dumps(str(error)))
        sys.exit(_REFUSED)
    sys.stdout.buffer.write(answer or b"")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _answer()
