"""Jinja, and the few ways of writing numbers that all pages share."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib import import_module
from importlib.resources import files
from pkgutil import iter_modules

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from fourfold.grammar.errors import how_many
from fourfold.reports import views
from fourfold.reports.views import layout


def render(template: str, **context: object) -> bytes:
    return _environment().get_template(template).render(context).encode()


def percent(share: float | None) -> str:
    """Never 0% or 100% for a share that is neither."""
    if share is None:
        return "–"
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def p_value(p: float) -> str:
    return ("p < 0.001" if p < 0.001 else f"p = {p:.2g}").replace(" ", "\N{NO-BREAK SPACE}")


def _kind(record: object) -> str:
    """The name of a record's class in snake case, which is also the name of its template."""
    return re.sub(r"(?<!^)(?=[A-Z])", "_", type(record).__name__).lower()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    static = files(__package__).joinpath("static")
    sheets = sorted(
        (x for x in static.iterdir() if x.name.endswith(".css")),
        key=lambda x: (x.name != "report.css", x.name),
    )
    style = "".join(sheet.read_text("utf-8") for sheet in sheets)
    script = static.joinpath("lists.js").read_text("utf-8")
    environment.globals |= {
        "style": Markup(style),
        "script": Markup(script),
        "script_hash": b64encode(sha256(script.encode()).digest()).decode(),
        **{
            x.name: import_module(f"{views.__name__}.{x.name}")
            for x in iter_modules(views.__path__)
        },
    }
    environment.filters |= {
        "percent": percent,
        "p_value": p_value,
        "ratio": lambda x: f"{x:,.0f}" if x >= 1000 else f"{x:.3f}" if x >= 0.1 else f"{x:.3g}",
        "roughly": lambda x: f"{x:,.0f}" if x >= 9.95 else f"{x:#.2g}",
        "n": how_many,
        "kind": _kind,
        "anchor": layout.anchor,
        "upper_first": lambda text: text[:1].upper() + text[1:],
    }
    return environment
