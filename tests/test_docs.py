"""Every example in the docs runs.

The code blocks of a page run from top to bottom, in an empty folder that holds ``examples`` and
the heart example's site as ``site/heart``. A block's language says what is done with it:

- ``console``: each ``$`` line is run by bash and must succeed. The lines below it must occur in
  what it prints, apart from spacing and from what ``…`` stands for.
- ``python``: run, sharing its names with the page's other Python blocks.
- ``sparql``: asked of ``site/heart``, or of the folder in a leading ``# over FOLDER`` comment. It
  must give rows, and rdflib must give the same ones.
- any language followed by a file name, as in ``toml study.toml``: written to that file.
- ``sh`` and ``text`` are not run: they install things, never end, or are no commands.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import lru_cache
from pathlib import Path

import pytest
import rdflib

import fourfold
from fourfold.ontology.vocabulary import PREFIXES

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w+)(?: (\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
PLAIN_CALL = re.compile(r"""fourfold (?:[\w./=:,%+ -]|'[^']*'|"[^"$`\\!]*")*""")
"""A line to which a shell adds nothing but the splitting into words. It runs in this process."""


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def run_console(block, command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for example in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        line, *shown = example.splitlines()
        if PLAIN_CALL.fullmatch(line):
            done = command(*shlex.split(line)[1:])
        else:
            options = {"env": os.environ | {"PATH": path}, "encoding": "utf-8"}
            done = subprocess.run(["bash", "-c", line], capture_output=True, **options)
        said = done.stderr + done.stdout
        assert done.returncode == 0, f"{line}\n{said}"
        for part in (part for text in shown for part in text.split("…")):
            assert " ".join(part.split()) in " ".join(said.split()), line


@lru_cache(2)
def graph_of(*files):
    graph = rdflib.Graph()
    for file in files:
        graph.parse(data=file, format="turtle")
    return graph


def run_sparql(query):
    named = re.match(r"# over (\S+)", query)
    folder = Path(named[1] if named else "site/heart")
    graph = graph_of(
        *(x.read_bytes() for x in [folder / "fourfold.ttl", *sorted(folder.glob("*/report.ttl"))])
    )

    def plain(value):
        value = value.toPython() if isinstance(value, rdflib.Literal) else value
        return f"{float(value):.9g}" if hasattr(value, "real") else str(value)

    ours = [tuple(map(plain, row.values())) for row in fourfold.query(query, folder)]
    theirs = [tuple(map(plain, row)) for row in graph.query(query, initNs=PREFIXES)]
    assert ours, query
    assert sorted(ours) == sorted(theirs), query


@pytest.mark.parametrize("page", [x for x in PAGES if b"```" in x.read_bytes()], ids=name_of)
def test_examples_run(page, command, heart_site, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(heart_site, tmp_path / "site/heart")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, file, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(block, encoding="utf-8")
        elif language == "console":
            run_console(block, command)
        elif language == "python":
            exec(block, names)
        elif language == "sparql":
            run_sparql(block)
        else:
            assert language in ("sh", "text", "toml")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose)
    targets = {(page.parent / path if path else page, heading) for path, heading in links}
    assert [x for x, _ in targets if not x.exists()] == []
    assert [(x.name, y) for x, y in targets if y and y not in headings(x)] == []


def headings(page):
    found = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in found}


def test_the_index_leads_to_every_page():
    index = (ROOT / "docs/index.md").read_text(encoding="utf-8")
    assert {name_of(x) for x in PAGES[1:] if f"]({name_of(x)})" not in index} == {"index.md"}


def test_every_command_and_public_name_is_documented(command):
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    commands = re.findall(
        r"^  (\w+) ", command("--help").stdout.split("Commands:")[1], re.MULTILINE
    )
    assert {"run", "rules", "convert"} <= set(commands)
    assert [name for name in commands if not re.search(rf"(\$ |`)fourfold {name}\b", text)] == []
    as_code = set(
        re.findall(r"(?:`|\bfourfold\.|^from fourfold import )(\w+)[`(\n]", text, re.MULTILINE)
    )
    assert set(fourfold.__all__) - as_code == set()
