"""The simple settings of a study file, read and changed with its comments and order kept."""

import re
from collections.abc import Mapping, MutableMapping, Sequence
from os.path import relpath
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel, ConfigDict
from tomlkit.items import InlineTable

from fourfold.api.study import Study
from fourfold.grammar.conventions import MOSTLY
from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.schema import name_key
from fourfold.inputs.files.sheets import read_sheet
from fourfold.kb.procedures.catalog import procedure
from fourfold.runtime.progress import log
from fourfold.workbench.editing import edit


class ColumnSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    label: str = ""
    unit: str = ""
    missing: list[str] = []


class SimpleSettings(BaseModel):
    """What the workbench can change. An empty value leaves the matter to fourfold."""

    table: str = ""
    log: str = ""
    """The files of the data, where the study names just one of each."""
    target: str = ""
    announced: str = ""
    """The target in the log."""
    time: list[str] = []
    by: list[str] = []
    columns: dict[str, ColumnSettings] = {}


_TARGETS = {"target": "rules", "announced": "signatures"}


def simple_settings(study: Study, site: str, columns: list[str]) -> SimpleSettings:
    """A study's present settings, for the columns that its tables have."""
    own = {name_key(name): x for name, x in study.settings.attributes.items()}
    keys = set(ColumnSettings.model_fields)
    return SimpleSettings(
        table=_file(study, site, "table")[1],
        log=_file(study, site, "log")[1],
        target=_target(study, "rules")[1],
        announced=_target(study, "signatures")[1],
        time=list(study.settings.time),
        by=list(study.settings.by),
        columns={
            x: ColumnSettings(
                **own[name_key(x)].model_dump(include=keys) if name_key(x) in own else {}
            )
            for x in columns
        },
    )


def with_settings(
    text: str, study: Study, site: str, before: SimpleSettings, after: SimpleSettings
) -> str:
    """A study's text with just those settings changed that differ from what the user saw."""
    document = tomlkit.parse(text)
    for key in ("table", "log"):
        if (file := getattr(after, key).strip()) and file != getattr(before, key):
            own = _file(study, site, key)[0]
            (document["sites"][own] if own else document)[key] = file
    for key in ("time", "by"):
        if (names := getattr(after, key)) != getattr(before, key):
            _set(document, key, names[0] if len(names) == 1 else names)
    for name, column in after.columns.items():
        old = before.columns.get(name, ColumnSettings()).model_dump()
        for key, value in (x for x in column if x[1] != old[x[0]]):
            attributes = document.setdefault("attributes", tomlkit.table())
            spelt = next((x for x in attributes if name_key(x) == name_key(name)), name)
            _set(
                attributes.setdefault(spelt, tomlkit.inline_table()),
                key,
                _codes(value) if key == "missing" else value,
            )
    for key, kind in _TARGETS.items():
        if getattr(after, key) != getattr(before, key):
            _set_target(document, study, kind, getattr(after, key))
    return tomlkit.dumps(document)


def go_on_with(files: Sequence[Path], path: Path) -> None:
    """Give a study of one file the next one, if that has mostly the same columns."""
    study = Study(path)
    site = next(iter(study.settings.sites), "")
    keys = [x for x in ("table", "log") if _file(study, site, x)[1]]
    if not (
        len(files) == len(keys) == len(study.files) == 1 and _is_like(files[0], study.files[0])
    ):
        raise FourfoldError(
            f"{path} is a study of other files. To keep its decisions, open it and choose the new "
            "files under Settings. Otherwise name a new study with --study."
        )
    after = SimpleSettings.model_validate(
        {keys[0]: Path(relpath(files[0], path.parent)).as_posix()}
    )
    edit(path, lambda text: with_settings(text, study, site, SimpleSettings(), after))
    log.warning("%s goes on with %s, in place of %s.", path, files[0], study.files[0].name)


def _is_like(file: Path, earlier: Path) -> bool:
    new = set(map(name_key, read_sheet(file).columns))
    old = set(map(name_key, read_sheet(earlier).columns)) if earlier.exists() else new
    return len(old & new) >= MOSTLY * min(len(old), len(new))


def _file(study: Study, site: str, key: str) -> tuple[str | None, str]:
    """The site that names the table or the log itself, or else None, and the one file's name."""
    own = getattr(study.settings.sites.get(site), key, ())
    first, *others = own or getattr(study.settings, key) or [""]
    return site if own else None, first if isinstance(first, str) and not others else ""


def _codes(typed: Sequence[str]) -> list[str]:
    """Codes for missing, which may be divided by commas too."""
    for text in (x for x in typed if re.fullmatch(r"-?\d+,\d+", x)):
        one, two = text.replace(",", "."), text.replace(",", ", ")
        raise FourfoldError(f"is {text!r} one code or two? Write {one} or {two}.")
    return [y.strip() for x in typed for y in x.split(",") if y.strip()]


def with_files(text: str, site: str | None, key: str, files: Sequence[str]) -> str:
    """A study's text in which some files are the value of a key, for all sites or for one."""
    table = document = tomlkit.parse(text)
    if site:
        own = document.get("sites", {})
        is_inline = isinstance(own, InlineTable)
        sites = document.setdefault("sites", tomlkit.table(True))
        table = sites.setdefault(site, tomlkit.inline_table() if is_inline else tomlkit.table())
    table[key] = files[0] if len(files) == 1 else files
    return tomlkit.dumps(document)


def _set(table: MutableMapping[str, Any], key: str, value: object) -> None:
    if value:
        table[key] = value
    else:
        table.pop(key, None)


def _target(study: Study, kind: str) -> tuple[str | None, str]:
    """The name of the first plain question of a kind that has a target, and that target."""
    for name, question in study.questions.items():
        keys, written = question.settings, study.settings.questions.get(name)
        is_plain = isinstance(written, Mapping) and not getattr(keys, "quantifier", None)
        target = getattr(keys, "target", None)
        if question.procedure == procedure(kind) and is_plain and target:
            return name, target if isinstance(target, str) else ", ".join(target)
    return None, ""


def _set_target(document: tomlkit.TOMLDocument, study: Study, kind: str, target: str) -> None:
    """A question about the target stands beside the others, and goes when there is none."""
    name, _ = _target(study, kind)
    questions = document.setdefault("questions", tomlkit.table(True))
    for usual in study.questions if not questions else ():
        questions[usual] = {"kind": usual}
    if name is None:
        names = ("target", f"target-{kind}", *(f"target-{i}" for i in range(len(questions))))
        questions[next(x for x in names if x not in questions)] = {"kind": kind, "target": target}
    elif target:
        questions[name]["target"] = target
    elif any(x.procedure == procedure(kind) for own, x in study.questions.items() if own != name):
        del questions[name]
    else:
        del questions[name]["target"]
