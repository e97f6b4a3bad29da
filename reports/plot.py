"""A report's pictures in a notebook."""

from dataclasses import dataclass
from html import escape
from importlib.resources import files

MAX_PLOTTED = 100
"""A longer list would need the script of a report."""

_FIT = "this.style.height = this.contentDocument.documentElement.offsetHeight + 'px'"


@dataclass(frozen=True, repr=False)
class Plot:
    """Pictures that a notebook shows. ``html`` is a page that needs no other file."""

    html: str

    @classmethod
    def of(cls, page: bytes) -> "Plot":
        """A page without what leads to other pages, or explains its method."""
        style = files(__package__).joinpath("static/plot.css").read_text("utf-8")
        return cls(page.decode().replace("</style>", f"{style}</style>", 1))

    def __repr__(self) -> str:
        return "A plot, which a notebook shows. Elsewhere, save its .html and open that."

    def _repr_html_(self) -> str:
        """A frame keeps the page's styles from the notebook's, and runs none of its scripts."""
        return (
            f'<iframe title="Plot" sandbox="allow-same-origin" onload="{_FIT}" '
            f'style="width: 100%; height: 32rem; border: 0" srcdoc="{escape(self.html)}"></iframe>'
        )
