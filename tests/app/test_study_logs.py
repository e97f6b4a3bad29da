import pytest

import fourfold
from fourfold.api.study import Study

TABLE = "plant,x,y\n" + "north,a,c\nnorth,b,d\n" * 20
LOG = "plant,time,alarm\nnorth,1,p\nnorth,2,q\nsouth,3,p\n"


@pytest.fixture
def study(tmp_path):
    def write(text):
        files = {"t.csv": TABLE, "l.csv": LOG, "e.csv": "", "k.txt": "p ~> q\nx(a) ->+ y(c)"}
        for name, content in {**files, "study.toml": text}.items():
            (tmp_path / name).write_text(content)
        return tmp_path

    return write


def test_a_site_has_a_table_a_log_or_both(study, tmp_path):
    folder = study("""knowledge = "k.txt"
        sites.both = {table = "t.csv", log = "l.csv", logs.rename = {p = "r"}}
        sites.table = {table = "t.csv"}
        sites.log = {log = "l.csv"}
        sites.empty = {log = "e.csv"}
        questions.rules = {}""")
    sites = Study(folder).sites()
    assert [(x.table.rows, len(x.log)) for x in sites] == [(40, 3), (40, 0), (0, 3), (0, 0)]
    assert (sites[0].log.classes, len(sites[0].items), len(sites[0].links)) == (("q", "r"), 1, 1)
    out = fourfold.run(folder, tmp_path / "site").parent
    assert "3 events of 2 classes" in (out / "log/index.html").read_text()
    assert "The log is empty." in (out / "empty/index.html").read_text()


def test_split_divides_the_table_and_the_log(study):
    folder = study('table = "t.csv"\nlog = "l.csv"\nsplit = "plant"\nquestions.rules = {}')
    found = [(x.name, x.table.rows, len(x.log)) for x in Study(folder).sites()]
    assert found == [("north", 40, 2), ("south", 0, 1)]


def test_a_question_on_data_that_no_site_has(study):
    with pytest.raises(fourfold.FourfoldError, match="about a table, but no site has one"):
        Study(study('log = "l.csv"\nquestions.q = {kind = "rules"}'))
