"""An asset model from a tag list, or from a pattern that the names of the tags follow."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from urllib.parse import unquote

from fourfold.grammar.errors import FourfoldError, require_known
from fourfold.grammar.schema import name_key
from fourfold.inputs.assets.model import Asset, AssetModel, Tag, TagClass, class_key
from fourfold.inputs.files.columns import as_texts
from fourfold.inputs.files.headings import NAMES, word_set, words_of
from fourfold.inputs.files.sheets import Sheet
from fourfold.inputs.logs.details import class_words

_HEADINGS = {
    "unit": word_set("unit units uom eu egu engunits einheit unité unidad"),
    "feeds": word_set("feeds supplies downstream"),
    "description": word_set("description desc descriptor comment remark text beschreibung"),
    "class": word_set(
        "class type kind quantity measurement measurand category long standard klasse"
    ),
    "part": word_set("part component subsystem bauteil"),
    "asset": NAMES["machine"] | word_set("location"),
    "tag": NAMES["tag"] | word_set("column id"),
}
"""The words of each role's heading. A heading that has those of several takes the first."""

_IRI = re.compile(r"(https?|urn):\S+")
_FIELD = re.compile(r"\{([^{}]*)\}")
_FIELDS = ("asset", "part", "class")


def headings_of(sheet: Sheet) -> dict[str, str]:
    """By role, the column of a tag list. That of the tags is otherwise the first."""
    found: dict[str, str] = {}
    for name in sorted(sheet.columns, key=lambda x: len(words_of(x))):
        words = set(words_of(name))
        role = next((x for x, own in _HEADINGS.items() if words & own), "")
        is_about_the_asset = role in ("class", "description") and words & _HEADINGS["asset"]
        if role and not is_about_the_asset:
            found.setdefault(role, name)
    if "tag" not in found and (first := next(iter(sheet.columns))) not in found.values():
        found["tag"] = first
    return found


def lists_tags_of(sheet: Sheet, names: Collection[str]) -> bool:
    """Whether a sheet is a tag list of which several tags are among some names."""
    headings = headings_of(sheet)
    if "tag" not in headings or not headings.keys() & {"class", "unit"}:
        return False
    tags = as_texts(sheet.columns[headings["tag"]]).texts
    model = AssetModel(tuple(map(Tag, tags.to_list() if len(tags) == len(sheet) else ())))
    return len(model.found_among(names)) > 1


def with_tag_list(model: AssetModel, sheet: Sheet) -> AssetModel:
    """The model with the tags of a list. Names that the model has mean its classes and assets."""
    if "tag" not in (headings := headings_of(sheet)):
        raise FourfoldError(
            f"{sheet.origin}: a tag list needs a column 'tag'. It may also have 'asset', 'class', "
            "'unit' and 'description'."
        )
    cells = {role: as_texts(sheet.columns[x]) for role, x in headings.items()}
    words = cells.get("description")
    if words and "class" not in cells and "asset" in cells and len(words.texts) <= len(sheet) / 2:
        cells["class"] = words  # Descriptions that recur from asset to asset.
    texts = {role: [*x.texts.to_list(), ""] for role, x in cells.items()}
    builder, rows = _Builder(model), dict[str, Mapping[str, str]]()
    for i in range(len(sheet)):
        row = {role: texts[role][x.codes[i]].strip() for role, x in cells.items()}
        if row["tag"] and rows.setdefault(name_key(row["tag"]), row) != row:
            raise FourfoldError(f"{sheet.place(i)}: {row['tag']!r} is listed twice, in two ways.")
        builder.add(row)
    return builder.model


def with_pattern(model: AssetModel, pattern: str, names: Collection[str]) -> AssetModel:
    """The model with each name that a pattern such as ``{asset}_{class}`` fits, as a tag.

    Where some class recurs, an asset must have such a class, so "ambient_temperature" is no tag.
    """
    expression = _expression(pattern)
    rows = [x.groupdict() | {"tag": name} for name in names if (x := expression.fullmatch(name))]
    uses = Counter(class_key(x["class"]) for x in rows)
    assets = {x.get("asset") for x in rows if uses[class_key(x["class"])] > 1}
    builder, listed = _Builder(model), model.found_among(names)
    for row in (x for x in rows if not assets or x.get("asset") in assets):
        if not ((own := listed.get(row["tag"])) and own.classes and own.assets):
            builder.add(row | ({"unit": own.unit, "description": own.description} if own else {}))
    return builder.model


def _expression(pattern: str) -> re.Pattern[str]:
    texts, fields = (parts := _FIELD.split(pattern))[::2], parts[1::2]
    require_known("field", filter(None, fields), _FIELDS)
    if "class" not in fields or max(Counter(filter(None, fields)).values()) > 1:
        raise FourfoldError('give a pattern with each field once, such as "{asset}_{class}".')
    if not all(texts[1:-1]):
        raise FourfoldError("put what parts the fields between them, as in {asset}_{class}.")
    groups = (f"(?P<{x}>.+?)" if x else ".+?" for x in fields)
    return re.compile("".join(re.escape(x) + y for x, y in zip(texts, [*groups, ""], strict=True)))


def likely_pattern(names: Collection[str]) -> str | None:
    """The pattern by which most of some names are the same few tags on numbered machines."""
    for joint, is_first in product("_.:/- ", (True, False)):
        pattern = joint.join(["{asset}", "{class}"] if is_first else ["{class}", "{asset}"])
        rows = [x for x in map(_expression(pattern).fullmatch, names) if x]
        uses = Counter(x["class"] for x in rows)
        rows = [x for x in rows if uses[x["class"]] > 1 and re.search(r"\d", x["asset"])]
        stems = {re.sub(r"\d+", "", x["asset"]) for x in rows}
        classes = {x["class"] for x in rows if re.search(r"[^\W\d_]", x["class"])}
        if len(stems) == 1 and all(stems) and len(classes) > 1 and 2 * len(rows) > len(names):
            return pattern
    return None


class _Builder:
    """Adds rows of a tag list to a model."""

    def __init__(self, model: AssetModel) -> None:
        self._model, self._assets, self._tags = model, dict(model.assets), dict[str, Tag]()
        self._named = {name_key(x.name): key for key, x in model.assets.items() if x.iri}
        self._class = cache(self._class_of)

    @property
    def model(self) -> AssetModel:
        """Of two tags with one name, the later counts."""
        tags = (*self._tags.values(), *self._model.tags)
        return replace(self._model, tags=tags, assets=self._assets)

    def add(self, row: Mapping[str, str]) -> None:
        asset = self._asset([*_steps(row.get("asset", "")), *_steps(row.get("part", ""))])
        for fed in (
            x for name in row.get("feeds", "").split(",") for x in self._asset(_steps(name))
        ):
            feeders = tuple(dict.fromkeys(self._assets[fed].fed_by + asset))
            self._assets[fed] = replace(self._assets[fed], fed_by=feeders)
        if name := row["tag"]:
            about = row.get("unit", ""), row.get("description", "")
            self._tags[name] = Tag(name, asset, self._class(row.get("class", "")), *about)

    def _asset(self, steps: Sequence[str]) -> tuple[str, ...]:
        """The key of the last asset on a path, if it has any."""
        whole: tuple[str, ...] = ()
        for name in steps:
            iri = name if _IRI.fullmatch(name) else ""
            key = iri or self._named.get(name_key(name)) or "/".join([*whole, name_key(name)])
            own = self._assets.get(key, Asset(local_name(name) if iri else name, iri=iri))
            self._assets[key], whole = replace(own, part_of=own.part_of or whole), (key,)
        return whole

    def _class_of(self, path: str) -> tuple[str, ...]:
        wider: tuple[str, ...] = ()
        for name in _steps(path):
            if _IRI.fullmatch(name):
                own = TagClass(class_words(local_name(name)), iri=name)
                self._model, key = (
                    replace(self._model, classes={name: own, **self._model.classes}),
                    name,
                )
            else:
                self._model, key = self._model.with_class(name, wider)
            wider = (key,)
        return wider


def _steps(path: str) -> list[str]:
    steps = [path] if _IRI.fullmatch(path) else re.split(r"[/\\]", path)
    return [x.strip() for x in steps if x.strip()]


def local_name(iri: str) -> str:
    return unquote(re.split(r"[/#:]", iri.rstrip("/#"))[-1])
