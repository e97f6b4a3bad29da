"""The screen of what was read, on which every question is answered."""

import json
import re
import socket
from html import unescape
from threading import Thread

import pytest
import uvicorn
from starlette.testclient import TestClient

import fourfold
from fourfold.api.study import Study
from fourfold.workbench.server import application
from fourfold.workbench.workbench import Workbench
from tests.inputs.forms import delimited, saved
from tests.inputs.test_files import workbook

ROWS = [
    [f"0{1 + i // 16}/03/2024 {i % 16:02}:{i * i % 59:02}", f"<b>{i % 2}", "PQ"[i // 2 % 2]]
    for i in range(40)
]
JOURNAL = delimited([["time", "alarm", "kind"], *ROWS])
"""Neither its dates nor its states settle anything."""


class Screen:
    def __init__(self, folder, *files):
        served = application(Workbench(folder / "study.toml", 1), folder / "site", "h", "t", files)
        self.client = TestClient(served, "http://h", headers={"origin": "http://h"})

    def choose(self, *words):
        """Send the first choice that has each of some words, or the next for a further one."""
        page = self.client.get("/t/").text
        offered = re.findall(r'value="([^"]*)"[^>]*>\s*([^<]*)<', page)
        answers = [
            [json.loads(unescape(x)) for x, y in offered if y == word][i]
            for i, word in enumerate(words)
        ]
        scope = json.loads(unescape(re.search(r'data-scope="(.*?)"', page)[1]))
        return self.post(scope, answers)

    def post(self, scope, answers):
        return self.client.post("/t/reading/", json={"scope": scope, "answers": answers})


def test_questions_are_answered_in_the_browser(page, tmp_path):
    study = fourfold.init(saved(tmp_path, "journal.csv", JOURNAL), out=tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host = "{}:{}".format(*listener.getsockname())
        served = application(Workbench(study, 1), tmp_path / "site", host, "t")
        server = uvicorn.Server(uvicorn.Config(served, log_level="error", lifespan="off"))
        (thread := Thread(target=server.run, args=[[listener]])).start()
        try:
            page.goto(f"http://{host}/t/")
            page.get_by_label("The day is first").check()
            page.get_by_role("button", name="Answer").click()
            for state, meaning in (("P", "raises an alarm"), ("Q", "clears it")):
                page.get_by_role("group", name=state, exact=True).get_by_label(meaning).check()
            page.get_by_role("button", name="Answer").click()
            page.get_by_text("20 raises of 2 alarms, from 2024-03-01 to 2024-03-03").wait_for()
            assert page.locator("tbody th").all_inner_texts()[1:3] == [
                "<b>1, at 2024-03-01 01:01",
                "Among the rows that clear an alarm",
            ]
            page.get_by_label("kind").select_option(label="No role")
            page.get_by_role("button", name="Save the columns").click()
            page.get_by_text("40 events in 2 classes").wait_for()
        finally:
            server.should_exit = True
            thread.join()
    assert "TO SETTLE" not in study.read_text("utf-8")
    assert len(Study(study).sites()[0].log) == 40


def test_each_site_takes_its_own_answers(tmp_path):
    files = [saved(tmp_path, f"plant {x}.csv", JOURNAL) for x in ("north", "south")]
    study, screen = fourfold.init(files, out=tmp_path, raised="P"), Screen(tmp_path)
    for words in ("The day is first", "The month is first"):
        assert screen.choose(words).status_code == 200
    assert [x.log.duration // 86400 for x in Study(study).sites()] == [2, 60]


def test_a_question_before_there_is_a_study_and_one_on_a_column(tmp_path):
    rows = [["heat", "k"], *([i + 0.5, "ab"[i % 2]] for i in range(30)), ["1O2", "a"]]
    screen = Screen(tmp_path, saved(tmp_path, "t.xlsx", workbook(May=rows[:-1], June=rows)))
    for words in ("June", "It is missing"):
        assert screen.choose(words).status_code == 200
    assert "31 rows of 2 columns" in screen.client.get("/t/reading/").text


@pytest.mark.parametrize(
    "answer", [{"table": "other.csv"}, {"encoding": "none"}, {"attributes": {"x": 1}}]
)
def test_an_answer_that_would_break_the_study_is_not_written(answer, tmp_path):
    study = fourfold.init(saved(tmp_path, "t.csv", "k,x\n" + "a,1\nb,2\n" * 5), out=tmp_path)
    before = study.read_bytes()
    assert (Screen(tmp_path).post([], [answer]).status_code, study.read_bytes()) == (422, before)
