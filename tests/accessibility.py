"""axe-core, run on a page as it stands."""

from importlib.resources import files

AXE = files("axe_playwright_python").joinpath("axe.min.js")
SERIOUS = ["serious", "critical"]
RUN = """serious => {
  const slight = axe._audit.rules.filter(x => x.impact && !serious.includes(x.impact));
  const rules = Object.fromEntries(slight.map(x => [x.id, {enabled: false}]));
  return axe.run({resultTypes: ["violations"], rules});
}"""
THIN_OUT = """() => {
  const seen = new Set();
  for (const part of document.querySelectorAll("main :is(tbody, tr, article, figure, li, .profile)")) {
    if (!part.isConnected) continue;
    const parts = [part, ...part.querySelectorAll("*")].map(x => x.tagName + x.classList);
    const makeUp = [part.parentElement.classList, ...new Set(parts.sort())].join();
    if (seen.has(makeUp) && part.previousElementSibling?.tagName === part.tagName) part.remove();
    seen.add(makeUp);
  }
}"""


def thin_out(page):
    """Lists repeat themselves, and axe takes minutes over them. One entry of each make-up stays."""
    page.evaluate(THIN_OUT)


def faults_of(page):
    """Its serious faults, in words."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text("utf-8"))
    result = page.evaluate(RUN, SERIOUS)
    assert result["passes"]
    return {
        f"{x['id']}: {x['nodes'][0]['html'][:200]} {x['nodes'][0]['failureSummary']}"
        for x in result["violations"]
        if x["impact"] in SERIOUS
    }
