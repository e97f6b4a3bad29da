"""Templates to pages, by Jinja.

Each procedure has a folder here, of its name. It must hold ``section.html``, and may hold:

- ``news.html``, ``conflicts.html`` and ``verdicts.html``, for the first screen's two columns;
- ``first.html``, which stands above those columns;
- ``sites.html``, a section of a global report for what is not compared finding by finding;
- ``compared.html``, whose macros replace those of ``templates/compared.html`` in a global report;
- ``cited.html``, which does the same to ``templates/cited.html`` in a summary;
- ``draft.html``, a sentence or two for a drafted summary, on what is no finding;
- ``style.css``;
- ``view.py``, which templates know as ``views.NAME``.
"""

import os
from base64 import b64encode
from functools import cache, partial
from hashlib import sha256
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import ModuleType, SimpleNamespace

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from fourfold.grammar.conventions import FEW_ROWS
from fourfold.grammar.errors import pluralize
from fourfold.grammar.frequencies import percent, shares
from fourfold.kb import ranking
from fourfold.kb.procedures.catalog import PROCEDURES, procedure_of
from fourfold.kb.sites.distances import ALL_PAIRS_UP_TO
from fourfold.reports import forest, layout, levels, lists, marks, prose
from fourfold.reports.text_direction import isolated
from fourfold.runtime.source_hash import source_hash

_FOLDER = Path(__file__).parent
_SCRIPTS = ("elements", "address", "filter", "lists", "attribute-view", "marking", "page")


def render(template: str, **context: object) -> bytes:
    return isolated(_environment().get_template(template).render(context)).encode()


def _folder(answer: object) -> str:
    """The folder of an answer's templates. Counts for other sites have none."""
    procedure = procedure_of(type(answer))
    return procedure.name if procedure else "requested"


@cache
def _macros(file: str, row_type: type) -> SimpleNamespace:
    """The macros that show a class of findings: those of its own folder, or else the usual."""
    procedure, environment = procedure_of(row_type), _environment()
    own = environment.select_template([f"{procedure and procedure.name}/{file}", file])
    return SimpleNamespace(**vars(environment.get_template(file).module) | vars(own.module))


class _Views:
    """Each folder's ``view.py``, which is imported when a template first names it."""

    def __getattr__(self, name: str) -> ModuleType:
        if name.startswith("_"):
            raise AttributeError(name)
        setattr(self, name, module := import_module(f"{__package__}.{name}.view"))
        return module


def _bytecode_cache() -> FileSystemBytecodeCache | None:
    """Compiled templates are kept beside compiled modules, where that folder can be written."""
    folder = _FOLDER / "__pycache__"
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        return None
    # Jinja checks a template's text, but neither its own version nor the settings below.
    stamp = f"{version('jinja2')}+{source_hash('reports')}"
    return FileSystemBytecodeCache(str(folder), f"%s.{stamp}.jinja")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader([_FOLDER / "templates", _FOLDER]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=_bytecode_cache(),
    )
    own = (_FOLDER / x.name / "style.css" for x in PROCEDURES)
    sheets = [
        _FOLDER / "static/report.css",
        _FOLDER / "static/controls.css",
        *filter(Path.exists, own),
        _FOLDER / "static/sites.css",
        _FOLDER / "static/summary.css",
    ]
    script = "".join((_FOLDER / f"static/{x}.js").read_text("utf-8") for x in _SCRIPTS)
    environment.globals |= {
        "style": Markup("".join(sheet.read_text("utf-8") for sheet in sheets)),
        "script": Markup(script),
        "script_hash": b64encode(sha256(script.encode()).digest()).decode(),
        "layout": layout,
        "lists": lists,
        "ranking": ranking,
        "marks": marks,
        "forest": forest,
        "levels": levels,
        "few_rows": FEW_ROWS,
        "all_pairs_up_to": ALL_PAIRS_UP_TO,
        "procedure_folders": [x.name for x in PROCEDURES],
        "views": _Views(),
        "compared_macros": partial(_macros, "compared.html"),
        "cited_macros": partial(_macros, "cited.html"),
    }
    environment.filters |= {
        "percent": percent,
        "shares": shares,
        "stressed": marks.stressed,
        "p_value": marks.p_value,
        "ratio": lambda x: f"{x:,.0f}" if x >= 1000 else f"{x:.3f}" if x >= 0.1 else f"{x:.3g}",
        "roughly": lambda x: f"{x:,.0f}" if x >= 9.95 else f"{x:#.2g}",
        "n": pluralize,
        "markdown": prose.rendered,
        "folder": _folder,
        "anchor": layout.anchor,
        "upper_first": lambda text: text[:1].upper() + text[1:],
    }
    environment.tests["a"] = lambda record, rdf_class: rdf_class in record.rdf_types
    return environment
