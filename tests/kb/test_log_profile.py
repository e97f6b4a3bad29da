from fourfold.api.findings import Findings
from fourfold.api.logs import read_log_site
from fourfold.kb.procedures.log import LogProcedure
from fourfold.runtime.runner import Runner


def test_the_profile_counts_chatter_and_floods_and_names_no_rare_class(tmp_path):
    rows = [(t, "<noisy>") for t in (*range(0, 120, 10), 5000, 5030, 5061)]
    rows += [(9000 + 700 * i, "calm") for i in range(6)] + [(30000, "secret")]
    (tmp_path / "log.csv").write_text("t,alarm\n" + "".join(f"{t},{x}\n" for t, x in rows))
    site = read_log_site(tmp_path / "log.csv", time_unit="s")
    found = Findings(LogProcedure().question({}).ask(site, Runner()))
    assert found.to_polars().rows() == [("<noisy>", 15, 12), ("calm", 6, 0), ("secret", 1, 0)]
    page = found.report(tmp_path / "site")
    assert "<b>1 flood</b>" in page.read_text()
    assert "&lt;noisy&gt;" in page.read_text()
    assert "secret" not in page.with_name("report.ttl").read_text()
