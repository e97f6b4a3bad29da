"""The figures on the examples' first screens, counted again from the CSV files by their words."""

import re
import tomllib
from html import unescape

import polars as pl
import pytest
from scipy.stats import kendalltau

import fourfold
from tests.conftest import ROOT

NUMBER = r"(−?\d[\d,]*(?:\.\d+)?)"
NOT_FROM_THE_DATA = re.compile(
    # Counts of findings and of sites; figures of fitted models, which test_drivers.py, test_model.py
    # and test_many_sites.py hold against planted values.
    r"left to read|items of knowledge|at all \d sites|all \d sites$|confirmed at \d|In at least 90%"
    r"|All else equal|At equal|explain|%( conflict| known| could be drift)*$|^Raw "
)
IMPUTED = 2.5
"""In points. A protected report fills in up to four missing values, among 100 rows or more."""


class Reader:
    """Turns a page's words back into conditions on the rows."""

    def __init__(self, example, rows, settings):
        self.rows, self.keys = rows, settings.get("attributes", {})
        self.columns = {self.keys.get(x, {}).get("label", x): x for x in rows.columns}
        self.split, self.slack = settings.get("split"), IMPUTED * (example == "heart")

    def at(self, *sites):
        return self.rows.filter(pl.col(self.split).is_in(sites))

    def condition(self, words):
        return pl.all_horizontal(self.literal(*x.split(" is ")) for x in words.split(" and "))

    def literal(self, label, value):
        name = self.columns[label]
        column, keys = pl.col(name), self.keys.get(name, {})
        if value.startswith("not "):
            return ~self.literal(label, value[4:])
        if value == "missing":
            return column.is_null()
        if self.rows[name].dtype == pl.Boolean:
            return column == (value == keys["words"][1])
        if found := re.match(rf"(above|at most) {NUMBER}", value):
            return (column > number(found[2])) == (found[1] == "above")
        if "cuts" in keys:
            return (column > keys["cuts"][0]) == (value == keys["words"][1])
        spelt = dict(zip(keys.get("words", ()), keys.get("order", ()), strict=False))
        return column.cast(pl.String).is_in([spelt.get(x, x) for x in value.split(" or ")])

    def measure(self, words):
        """A number's column, or 100 where a condition holds."""
        share = words.lower().startswith("the share in which ")
        return 100 * self.condition(words[19:]) if share else pl.col(self.columns[words])

    def check(self, shown, rows, value, slack=None):
        step = 10.0 ** -len(shown.partition(".")[2])
        step = step if number(shown) < 1000 else 100  # A mass is told to the hundred grams.
        slack = self.slack if slack is None else slack
        assert rows.select(value.mean()).item() == pytest.approx(
            number(shown), abs=step / 2 + slack + 1e-9
        )

    def rule(self, rows, where, subject, value, inside, outside):
        condition, share = self.condition(where), 100 * self.literal(subject, value)
        self.check(inside, rows.filter(condition), share)
        self.check(outside, rows.filter(~condition), share)


def number(text):
    return float(text.replace(",", "").replace("−", "-"))


def sentences(page):
    top = re.split(r'<section id="(?!summary)', page.read_text("utf-8").partition("<main")[2])[0]
    top = re.sub(r"(?s)<svg.*?</svg>|<details.*?</details>", "", top)
    blocks = (x for _, x in re.findall(r"(?s)<(p|li)\b[^>]*>(.*?)</\1>", top))
    return [" ".join(unescape(re.sub("<[^>]*>", "", x)).split()) for x in blocks]


def recount(reader, rows, text, before):
    """Check the figures of one sentence, and say whether its form is known."""
    rule = r"Where (.*?), ([^,]*) is more often (.*?)"
    if x := re.fullmatch(rf"{rule}: {NUMBER}% against {NUMBER}%\.", text):
        reader.rule(rows, *x.groups())
    elif text.startswith("Holds at"):
        for site, *shares in re.findall(rf"[:,] ([A-Z][\w ]*) \({NUMBER}% against {NUMBER}%", text):
            reader.rule(reader.at(site), *re.fullmatch(rf"{rule}\.", before).groups(), *shares)
    elif x := re.fullmatch(
        rf"Where (.*?), (.*) is higher than where (.*): {NUMBER} against {NUMBER} on average\.",
        text,
    ):
        for where, shown in ((x[1], x[4]), (x[3], x[5])):
            some, value = rows.filter(reader.condition(where)), reader.measure(x[2])
            error = some.select(value.std()).item() / len(some) ** 0.5  # No mean is told finer.
            reader.check(shown, some, value, error / 2)
    elif x := re.match(
        rf"As (.*) goes from {NUMBER} to {NUMBER}, (.*) rises from {NUMBER}%? to {NUMBER}", text
    ):
        # Each end is a slice of the rows, in which the cause has the mean that is told.
        along, value = reader.measure(x[1]), reader.measure(x[4])
        for end, cause, effect in ((False, x[2], x[5]), (True, x[3], x[6])):
            ordered = rows.drop_nulls().sort(along, descending=end)
            means = along.cum_sum() / along.cum_count()
            some = ordered.head(ordered.select((means - number(cause)).abs().arg_min()).item() + 1)
            assert len(rows) / 16 < len(some) < len(rows) / 3
            for shown, own in ((cause, along), (effect, value)):
                reader.check(shown, some, own, rows.select(own.std()).item() / 8)
    elif x := re.fullmatch(rf"(.*) is higher at (.*), against {NUMBER}% at the other .*", text):
        named = dict(re.findall(rf"(?:^| and )(.*?) \({NUMBER}%\)", x[2]))
        reader.named, reader.outcome = list(named), reader.measure(x[1])
        for site, shown in named.items():
            reader.check(shown, reader.at(site), reader.outcome)
        reader.check(x[3], rows.filter(~pl.col(reader.split).is_in(reader.named)), reader.outcome)
    elif x := re.match(rf"(.*) \({NUMBER}%\) cannot be compared", text):
        reader.check(x[2], reader.at(x[1]), reader.outcome)
    elif x := re.match(rf"The upright line is all sites together, at {NUMBER}%", text):
        reader.check(x[1], rows, reader.outcome)
    elif x := re.match(r"Those sites also differ from the others in (.*)\. That need", text):
        is_named = pl.col(reader.split).is_in(reader.named)
        for part in x[1].split("; "):
            words, *shown = re.match(rf"(.*): {NUMBER}\D* against {NUMBER}", part).groups()
            for own, where in zip(shown, (is_named, ~is_named), strict=True):
                reader.check(own, rows.filter(where), reader.measure(words), 0.5)
    elif x := re.match(rf"As (.*) rises, (.*) (?:rises|falls)\. {NUMBER} \w+, τ = {NUMBER}", text):
        ends = rows.select(reader.columns[x[1]], reader.columns[x[2]]).drop_nulls()
        assert number(x[3]) == pytest.approx(len(ends), abs=4)
        assert number(x[4]) == pytest.approx(kendalltau(*ends.to_numpy().T)[0], abs=0.02)
    else:
        return False
    return True


def recounted(reader, rows, page):
    """How many sentences were checked. None with a figure may be of an unknown form."""
    found, count = sentences(page), 0
    for before, text in zip(["", *found], found, strict=False):
        if recount(reader, rows, text, before):
            count += 1
        elif re.search(r"\d%|against \d|average|τ", text):
            assert NOT_FROM_THE_DATA.search(text) or "adjusted)" in text, text
    return count


def test_the_hospitals(heart_site):
    settings = tomllib.loads((ROOT / "examples/heart/study.toml").read_text("utf-8"))
    rows = pl.read_csv(ROOT / "examples/heart/heart.csv", infer_schema_length=None)
    rows = rows.with_columns(pl.col("trestbps", "chol").replace(0, None))
    reader = Reader("heart", rows, settings)
    assert recounted(reader, rows, heart_site / "index.html") >= 8
    for site in rows["dataset"].unique():
        page = heart_site / site.lower().replace(" ", "-") / "index.html"
        assert recounted(reader, reader.at(site), page) >= 1


def test_the_map_of_the_penguins(tmp_path):
    file = ROOT / "examples/penguins/penguins.csv"
    rows, page = pl.read_csv(file, null_values="NA"), fourfold.rules(file).report(tmp_path / "site")
    assert recounted(Reader("penguins", rows, {}), rows, page) >= 8
