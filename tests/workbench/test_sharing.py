"""What is remembered from other knowledge changes nothing."""

import pickle

import numpy as np
import polars as pl

from fourfold.grammar.judgements import Explanation, Step
from fourfold.runtime.memo import Memo
from fourfold.workbench.layer_choices import USUAL
from fourfold.workbench.workbench import Workbench
from tests.nulls import hours, smooth

EARLIER = [
    ["wear ++ dust", "heat ++ wear"],
    ["heat ++ wear", "load ++ wear", "related heat, dust, wear"],
    ["line(b) ->+ dust(high)", "load ++ wear", "dust ++ wear"],
]
LAST = ["load ++ wear", "related heat, dust, wear", "heat ++ wear", "line(b) ->+ dust(high)"]


def write_study(folder, rows=600):
    """Wear follows load, and heat but on line b. It reads high for a while."""
    random = np.random.default_rng(0)
    (heat, load), noise = smooth(random, rows, 0.5, 2).T, random.normal(size=(2, rows))
    line = random.choice(["a", "b"], rows, p=[0.75, 0.25])
    wear = heat * np.where(line == "a", 1, -1) + load / 2 + noise[0] / 4
    dust = wear / 2 + (line == "b") + noise[1] / 4
    wear[450:520] += 5
    columns = {"heat": heat, "load": load, "line": line, "wear": wear, "dust": dust}
    pl.DataFrame({"time": hours(rows), **columns}).write_csv(folder / "t.csv")
    (folder / "study.toml").write_text('table = "t.csv"\nknowledge = "knowledge.txt"')
    (folder / "knowledge.txt").write_text("")
    return folder / "study.toml"


def reading(workbench, lines):
    layers = workbench.layers.with_text(workbench.layer("t", USUAL), "\n".join(lines))
    return workbench.open.reading("t", layers)


def test_a_report_is_the_same_after_others_and_so_is_its_tally(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    used = Workbench(study := write_study(tmp_path), 1)
    for lines in EARLIER:
        assert reading(used, lines).published.report
    monkeypatch.setenv("FOURFOLD_CACHE", str(tmp_path / "empty"))
    again, fresh = (reading(x, LAST) for x in (used, Workbench(study, 1)))
    assert again.published.report == fresh.published.report
    whole = fresh.summary.tally
    assert (again.tally.funnels, again.tally.groups) == (whole.funnels, whole.groups)
    assert all(whole.groups[x] for x in ("rules", "exceptions", "deviations", "links"))


def test_a_memo_keeps_to_its_room_and_forgets_the_least_recently_used():
    memo, owner, made = Memo(25_000), Explanation(Step.MODEL), []
    for key in "abacab":
        memo(owner, key, lambda key=key: made.append(key) or np.zeros(10_000, np.int8))
    assert made == list("abcb")


def test_an_explanation_does_not_take_its_hash_to_another_process():
    assert hash(why := Explanation(Step.MODEL))
    assert vars(pickle.loads(pickle.dumps(why))).keys() == {"step", "items", "premise"}
