"""axe-core finds no serious fault on any kind of page, wide or narrow, light or dark."""

import re
from pathlib import Path

import pytest

from tests.accessibility import faults_of, thin_out

EXAMPLES = sorted(x.parent for x in Path(__file__).parents[2].glob("examples/*/study.toml"))
CLASS = re.compile(rb'class="[^"]*"')


OPEN_ALL = """() => {
  document.body.classList.add("marking");
  for (const body of document.querySelectorAll(".list tbody")) body.hidden = false;
  for (const details of document.querySelectorAll("details")) details.open = true;
}"""


def faults(browser, file, ready=".ready"):
    found = set()
    with browser.new_page() as page:
        page.goto(file.as_uri())
        page.wait_for_selector(ready)
        page.evaluate(OPEN_ALL)
        thin_out(page)
        for width, scheme in ((1280, "light"), (390, "dark")):
            page.set_viewport_size({"width": width, "height": 900})
            page.emulate_media(color_scheme=scheme)
            found |= {f"{width} {x}" for x in faults_of(page)}
    return "\n".join(sorted(found))


def test_query_page(browser, heart_site):
    assert not faults(browser, heart_site / "query.html", "#results a")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda x: x.name)
def test_global_page_and_most_varied_local_page(example, browser, example_site):
    site = example_site(example.name)
    local = max(site.glob("*/index.html"), key=lambda x: len(set(CLASS.findall(x.read_bytes()))))
    found = {str(x.relative_to(site)): faults(browser, x) for x in (site / "index.html", local)}
    assert not any(found.values()), "\n".join(f"{name}\n{x}" for name, x in found.items())
