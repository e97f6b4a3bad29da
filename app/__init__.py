"""Mine tables, set aside what the experts know, and publish the rest as pages and RDF.

Names are imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fourfold.api.comparing import answer as answer
    from fourfold.api.comparing import compare as compare
    from fourfold.api.converting import convert as convert
    from fourfold.api.findings import Findings as Findings
    from fourfold.api.knowledge import check as check
    from fourfold.api.knowledge import cons as cons
    from fourfold.api.knowledge import exceptions as exceptions
    from fourfold.api.knowledge import is_4ft_consequence as is_4ft_consequence
    from fourfold.api.knowledge import suggest as suggest
    from fourfold.api.mining import Rules as Rules
    from fourfold.api.mining import rules as rules
    from fourfold.api.mining import size as size
    from fourfold.api.pushing import push as push
    from fourfold.api.querying import Solutions as Solutions
    from fourfold.api.querying import query as query
    from fourfold.api.running import run as run
    from fourfold.api.serving import serve as serve
    from fourfold.api.starting import init as init
    from fourfold.grammar.errors import FourfoldError as FourfoldError

_HOMES = {
    "Findings": "api.findings",
    "FourfoldError": "grammar.errors",
    "Rules": "api.mining",
    "Solutions": "api.querying",
    "check": "api.knowledge",
    "cons": "api.knowledge",
    "exceptions": "api.knowledge",
    "is_4ft_consequence": "api.knowledge",
    "query": "api.querying",
    "rules": "api.mining",
    "run": "api.running",
    "size": "api.mining",
    "suggest": "api.knowledge",
    "episodes": "api.episodes",
    "density": "api.densities",
    "PatternClassifier": "api.classifying",
    "patterns": "api.patterns",
    "follow": "api.predicting",
    "representation": "api.signatures",
    "bjt4t": "api.signatures",
    "bjt4p": "api.signatures",
    "predict": "api.predicting",
    "signatures": "api.signatures",
    "relations": "api.signatures",
    "push": "api.pushing",
    "serve": "api.serving",
    "convert": "api.converting",
    "answer": "api.comparing",
    "compare": "api.comparing",
    "init": "api.starting",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'fourfold' has no attribute {name!r}")
        return getattr(import_module(f"fourfold.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
