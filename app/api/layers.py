"""Knowledge read in its layers: files, lines, and the files and reports that they include."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Self

from fourfold.grammar.errors import FourfoldError, at
from fourfold.grammar.formulas import Inclusion
from fourfold.grammar.parser import parse_statement
from fourfold.inputs.files.text import read_text
from fourfold.kb.knowledge.items import Knowledge
from fourfold.kb.knowledge.layers import Layer

MAX_INCLUDED = 100
"""The files and addresses that one file may lead to. It ends a chain that a server makes up."""

_FILE_NAME = re.compile(r"[^#]*(/[^/]*|\.[a-z]\w{1,3})", re.IGNORECASE)


class Layers(tuple[Layer, ...]):
    """Those of a study: for all its sites, and for single ones. The widest come first."""

    def of(self, site: str | None) -> list[Layer]:
        """Those that a site has, with its own last."""
        return [y for x in dict.fromkeys([None, site]) for y in self if y.site == x]

    def at(self, site: str | None = None) -> Knowledge:
        return Knowledge.of(self.of(site))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the knowledge of any site names."""
        sites = dict.fromkeys(x.site for x in self)
        return tuple(dict.fromkeys(y for x in sites for y in self.at(x).columns))

    def with_text(self, layer: Layer, text: str) -> Self:
        """The layers with another text in one of them, which may be a further one."""
        layers = self if layer in self else (*self, layer)
        return type(self)(replace(x, text=text) if x.origin == layer.origin else x for x in layers)


@dataclass
class LayerReader:
    """Reads each file after those that it includes, and none twice for one site."""

    folder: Path = field(default_factory=Path)
    fetched: dict[Path | str, list[Layer]] = field(default_factory=dict)
    """What has been taken from addresses and reports, which need not be asked again."""
    _layers: list[Layer] = field(default_factory=list)
    _seen: set[tuple[str | None, Path | str]] = field(default_factory=set)
    _included: int = 0

    @property
    def layers(self) -> Layers:
        return Layers(self._layers)

    def add(self, entries: Iterable[str | os.PathLike[str]], site: str | None = None) -> None:
        """Read some files, from the widest to the narrowest. Any lines among them come last."""
        lines = []
        for entry in entries:
            self._included = 0
            if isinstance(entry, str) and not self.is_source(entry):
                lines.append(entry)
            else:
                self._read(_located(os.fspath(entry), self.folder), site, [], None)
        if lines:
            self._add_layer(lines_in_study(site, lines), self.folder, [])

    def is_source(self, entry: str) -> bool:
        """Whether an entry in a list names a file or an address, and is no line of knowledge."""
        with suppress(OSError):  # A line may be too long for a file's name.
            if is_address(entry) or (entry.strip() and (self.folder / entry).exists()):
                return True
        with suppress(FourfoldError):
            parse_statement(entry)
            return False
        return bool(_FILE_NAME.fullmatch(entry)) and not re.search(r"[+>~⇒⇝→↑\"]", entry)

    def _read(
        self, source: Path | str, site: str | None, chain: Sequence[Path | str], place: str | None
    ) -> None:
        """``chain`` has the files that lead to this one, by an ``include`` at a ``place``."""
        key = source if isinstance(source, str) else Path(os.path.realpath(source))
        with at(place):
            if key in chain:
                circle = " includes ".join(map(_last_part, [*chain[chain.index(key) :], key]))
                raise FourfoldError(f"{circle}. Remove one of these 'include' lines.")
            if self._seen & {(None, key), (site, key)}:
                return
            self._included += bool(place)
            if self._included > MAX_INCLUDED:
                raise FourfoldError(f"'include' leads to more than {MAX_INCLUDED} files.")
            found = self._contents(source)
        self._seen.add((site, key))
        for layer in found:
            layer = replace(layer, site=site, is_included=bool(place) or layer.is_published)
            base = source if isinstance(source, str) else source.parent
            self._add_layer(layer, base, [*chain, key])

    def _add_layer(self, layer: Layer, base: Path | str, chain: Sequence[Path | str]) -> None:
        for place, said in layer.lines():
            if isinstance(said, Inclusion):
                with at(place):
                    source = _located(said.source, base)
                self._read(source, layer.site, chain, place)
        self._layers.append(layer)

    def _contents(self, source: Path | str) -> list[Layer]:
        if isinstance(source, Path) and not (source.is_dir() or source.suffix in (".ttl", ".html")):
            is_apart = source.stem == "knowledge" and source.parent != self.folder
            name = source.absolute().parent.name if is_apart else source.stem
            return [Layer(name, read_text(source), f"{source}, line", source)]
        if source not in self.fetched:
            from fourfold.api.published_knowledge import published_layers  # Slow to import.

            self.fetched[source] = published_layers(source)
        return self.fetched[source]


def is_address(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def lines_in_study(site: str | None, lines: Iterable[str] = ()) -> Layer:
    """The layer of the lines that are given in place of a file."""
    origin = f"sites.{site}.knowledge, line" if site else "knowledge, line"
    return Layer(site or "knowledge", "\n".join(lines), origin, site=site)


def _located(source: str, base: Path | str) -> Path | str:
    """A file or an address. What came from an address may name only others on the same host."""
    if isinstance(base, str):
        from fourfold.web import fetch  # Slow to import.

        return str(fetch.resolve_link(fetch.address(base), source))
    if not source.strip() or "\0" in source:
        raise FourfoldError("name a knowledge file, a report's folder or an address.")
    return source if is_address(source) else base / source.replace("\\", "/")


def _last_part(source: Path | str) -> str:
    return PurePosixPath(source).name
