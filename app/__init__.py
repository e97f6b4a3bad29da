"""Mine tables, set aside what the experts know, and publish the rest as pages and RDF.

``__init__.pyi`` lists the names. They are imported on first use, so that the command line starts at
once. A procedure that is not listed there gets a function that takes its question's keys.
"""

import lazy_loader

from fourfold.kb.procedures.catalog import KINDS

_listed, _, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = sorted({*_names, *KINDS})


def __getattr__(name: str) -> object:
    if name in KINDS and name not in _names:
        from fourfold.api.ask import function_for

        return function_for(name)
    return _listed(name)


def __dir__() -> list[str]:
    return __all__
