"""Mine tables, set aside what the experts know, and publish the rest as pages and RDF.

Names are imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fourfold.api.classifier import PatternClassifier as PatternClassifier
    from fourfold.api.compare import answer as answer
    from fourfold.api.compare import compare as compare
    from fourfold.api.convert import convert as convert
    from fourfold.api.density import density as density
    from fourfold.api.episodes import Episodes as Episodes
    from fourfold.api.episodes import episodes as episodes
    from fourfold.api.findings import Findings as Findings
    from fourfold.api.init import init as init
    from fourfold.api.knowledge import check as check
    from fourfold.api.knowledge import cons as cons
    from fourfold.api.knowledge import exceptions as exceptions
    from fourfold.api.knowledge import is_4ft_consequence as is_4ft_consequence
    from fourfold.api.knowledge import suggest as suggest
    from fourfold.api.patterns import Patterns as Patterns
    from fourfold.api.patterns import patterns as patterns
    from fourfold.api.predict import follow as follow
    from fourfold.api.predict import predict as predict
    from fourfold.api.push import push as push
    from fourfold.api.query import Solutions as Solutions
    from fourfold.api.query import query as query
    from fourfold.api.rules import Rules as Rules
    from fourfold.api.rules import rules as rules
    from fourfold.api.rules import size as size
    from fourfold.api.run import run as run
    from fourfold.api.serve import serve as serve
    from fourfold.api.signatures import bjt4p as bjt4p
    from fourfold.api.signatures import bjt4t as bjt4t
    from fourfold.api.signatures import relations as relations
    from fourfold.api.signatures import representation as representation
    from fourfold.api.signatures import signatures as signatures
    from fourfold.grammar.errors import FourfoldError as FourfoldError

_HOMES = {
    "Episodes": "api.episodes",
    "Findings": "api.findings",
    "FourfoldError": "grammar.errors",
    "PatternClassifier": "api.classifier",
    "Patterns": "api.patterns",
    "Rules": "api.rules",
    "Solutions": "api.query",
    "answer": "api.compare",
    "bjt4p": "api.signatures",
    "bjt4t": "api.signatures",
    "check": "api.knowledge",
    "compare": "api.compare",
    "cons": "api.knowledge",
    "convert": "api.convert",
    "density": "api.density",
    "episodes": "api.episodes",
    "exceptions": "api.knowledge",
    "follow": "api.predict",
    "init": "api.init",
    "is_4ft_consequence": "api.knowledge",
    "patterns": "api.patterns",
    "predict": "api.predict",
    "push": "api.push",
    "query": "api.query",
    "relations": "api.signatures",
    "representation": "api.signatures",
    "rules": "api.rules",
    "run": "api.run",
    "serve": "api.serve",
    "signatures": "api.signatures",
    "size": "api.rules",
    "suggest": "api.knowledge",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'fourfold' has no attribute {name!r}")
        return getattr(import_module(f"fourfold.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
