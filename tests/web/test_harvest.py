import gzip
import itertools
import os
import re
import time

import httpx
import pytest

import fourfold
from fourfold import FourfoldError
from fourfold.kb.sites.validate import validate
from fourfold.ontology import shacl
from fourfold.web.fetch import FetchLimits
from fourfold.web.harvest.reports import harvest
from tests.publishers import COMPARISON, Host, closed_port, oxigraph, report, rule, site

A, B = "https://a.example/plant", "https://b.example/plant"
QUICK = FetchLimits(seconds=1, megabytes=0.1, retries=0)


@pytest.fixture
def host(tmp_path):
    with Host(site(tmp_path / "one", report(A), report(B))) as running:
        yield running


@pytest.fixture
def other(tmp_path):
    with Host(tmp_path / "other") as running:
        yield running


def reason(*sources, limits=QUICK):
    (failure,) = harvest(sources, limits).failures
    return failure.reason


def test_every_way_to_name_a_source(host, tmp_path):
    folder = tmp_path / "one"
    for root in (str(folder), folder.as_uri(), host.url):
        (folder / "index.html").touch()
        for tail in ("", "/", "/catalog.ttl", "/index.html"):
            assert harvest([root + tail]).whole().graphs() == {A: report(A), B: report(B)}
        for tail in ("/r1", "/r1/", "/r1/report.ttl"):
            assert list(harvest([root + tail]).whole().graphs()) == [B]
    found = harvest([folder, host.url, folder / "r0"]).whole().reports
    assert [(x.iri, x.source, x.page) for x in found] == [
        (A, str(folder), f"{host.url}/r0/index.html"),
        (B, str(folder), f"{host.url}/r1/index.html"),
    ]


def test_a_real_site(heart_site):
    with Host(heart_site) as host:
        found = harvest([host.url]).whole().reports
    assert [x.turtle for x in found] == [x.read_bytes() for x in sorted(heart_site.glob("*/rep*"))]


def test_download_and_validation_are_paid_once(host, monkeypatch, tmp_path):
    monkeypatch.setenv("FOURFOLD_CACHE", str(tmp_path / "cache"))
    first = harvest([host.url])
    with monkeypatch.context() as patch:
        patch.setattr(shacl, "violations", None)
        assert harvest([host.url]) == first
    assert [status for _, status in host.log] == [200] * 3 + [304] * 3
    for file in (tmp_path / "cache").glob("*/*"):
        file.write_bytes(file.read_bytes()[:-9])
    assert harvest([host.url]) == first
    for day in (2, 3):  # Twice within a second.
        (tmp_path / "one/r0/report.ttl").write_bytes(report(A, day))
        assert harvest([host.url]).reports[0].issued.day == day
    host.tricks["/catalog.ttl"] = lambda x: x.reply(500)
    assert "500" in reason(host.url)


def test_a_failed_source_is_named_and_the_others_are_kept(host, tmp_path):
    (tmp_path / "one/r1/report.ttl").unlink()
    with closed_port() as down:
        found = harvest([down.replace("//", "//me:secret@"), host.url, tmp_path / "no"], QUICK)
    assert [x.iri for x in found.reports] == [A]
    assert [x.source for x in found.failures] == [down, host.url, str(tmp_path / "no")]
    assert found.failures[1].reason == "r1/report.ttl: the server answered 404 Not Found."
    with pytest.raises(FourfoldError, match="connection failed"):
        found.whole()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a fourfold report"),
        (b"<!DOCTYPE html><p>Log in", "web page"),
        (report()[:-40], "not valid Turtle"),
        (report() + report(B), "several reports"),
        (report().replace(b"ff:a 30", b"ff:a 31"), "not valid"),
        (report().replace(b"ff:a 30", b"ff:a 30, 31"), "has two of"),
        (report().replace(b"ff:a 30", b'ff:group "x" ; ff:a 30'), "not valid"),
        (report() + f"<{B}/data> ff:rows 7 .".encode(), "not its own"),
        (report() + b'ff:Holds rdfs:label "fails" .', "not its own"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_invalid_reports(content, cause, tmp_path):
    assert cause in reason(site(tmp_path, content))


def test_retries(host):
    tries = itertools.count()
    host.tricks["/catalog.ttl"] = lambda x: next(tries) < 2 and x.reply(503, Retry_After=0)
    assert len(harvest([host.url]).whole().reports) == 2
    assert [status for _, status in host.log[:3]] == [503, 503, 200]


def test_limits(host, tmp_path):
    def drip(start):
        def answer(handler):
            handler.wfile.write(start)
            for _ in range(200):
                handler.wfile.write(b"x")
                time.sleep(0.05)

        return answer

    big = b"#" * 200_000
    for trick, cause in [
        (drip(b"HTTP/1.0 200 OK\r\n\r\n"), "within 0.3 s"),
        (drip(b"HTTP/1.0 200 OK\r\nSlow: "), "within 0.3 s"),
        (lambda x: x.reply(200, big), "0.1 MB"),
        (lambda x: x.reply(200, gzip.compress(big), Content_Encoding="gzip"), "0.1 MB"),
        (lambda x: x.reply(200, b"x", Content_Encoding="gzip, gzip"), "compressed"),
        (lambda x: x.reply(200, b"#", Content_Length=9), "connection failed"),
        (lambda x: x.reply(302, Location="/catalog.ttl"), "redirects"),
    ]:
        host.tricks["/catalog.ttl"] = trick
        assert cause in reason(host.url, limits=FetchLimits(0.3 if "0.3" in cause else 9, 0.1, 0))
    (tmp_path / "big.ttl.gz").write_bytes(gzip.compress(big))
    assert "0.1 MB" in reason(tmp_path / "big.ttl.gz")


def test_a_source_leads_to_no_other_host_or_file(host, other, tmp_path):
    private = site(tmp_path / "other", report("https://c.example/private")) / "r0/report.ttl"
    folder = tmp_path / "one"
    (folder / "link.ttl").symlink_to(private)
    elsewhere = f"{other.url}/r0/report.ttl"
    cases = [(x, y) for x in (folder, host.url) for y in (elsewhere, private.as_uri())]
    cases += [(folder, x) for x in ("../other/r0/report.ttl", "%2E%2E/other/r0/report.ttl")]
    host.tricks["/moved.ttl"] = lambda x: x.reply(302, Location=elsewhere)
    host.tricks["/catalog.ttl"] = lambda x: x.reply(200, (folder / "catalog.ttl").read_bytes())
    for source, link in [*cases, (folder, "link.ttl"), (host.url, "moved.ttl")]:
        site(folder, report(A), links=[link])
        found = harvest([source])
        assert [x.iri for x in found.reports] == [A]
        assert "not followed" in found.failures[0].reason
    assert other.log == []


def days(*sources):
    found = harvest(sources)
    return [x.issued.day for x in found.reports if x.iri == A], [x.source for x in found.failures]


def test_the_newer_replaces_the_older(host, other, tmp_path):
    newer = site(tmp_path / "one/new", report(A, 2))
    copied = site(tmp_path / "other", report(A), copy_of=f"{host.url}/new/r0/index.html")
    for pair in [
        (tmp_path / "one", newer),
        (host.url, newer),
        (copied, f"{host.url}/new"),
        (other.url, f"{host.url}/new"),
    ]:
        assert days(*pair) == days(*reversed(pair)) == ([2], [])


@pytest.mark.parametrize("publisher", ["https://a.example", "{}", "{}/alice"])
def test_publishers_on_one_host_cannot_replace_each_other(publisher, host, tmp_path):
    iri = f"{publisher.format(host.url)}/plant"
    site(tmp_path / "one/alice", report(iri, 1))
    site(tmp_path / "one/alice2", report(iri, 9))
    for rival in ("alice2", "alice/..%2Falice2"):
        found = harvest([f"{host.url}/alice", f"{host.url}/{rival}"])
        assert ([x.issued.day for x in found.reports], len(found.failures)) == ([1], 1)


def test_a_source_under_the_publishers_iri_replaces_any_other(host, tmp_path):
    iri = f"{host.url}/alice/Plant"
    site(tmp_path / "one/alice/2024", report(iri, 2))
    site(tmp_path / "one/mirror", report(iri, 1))
    found = harvest([f"{host.url}/mirror", f"{host.url}/alice/2024"]).whole()
    assert [x.issued.day for x in found.reports] == [2]


def test_no_source_alters_a_shared_pattern(tmp_path):
    one, two = rule(1), rule(2)
    for forged in [
        report(rules=[1]).replace(b'"x(1)"', b'"x(3)"'),
        report(rules=[1]) + f'<{one.antecedent.iri}> ff:category "2" .'.encode(),
        report(rules=[1]) + f"<{one.iri}> ff:condition <{one.succedent.iri}> .".encode(),
        report(rules=[1]) + f"<{one.iri}> ff:subject <{one.succedent.iri}> .".encode(),
        report(rules=[1]) + f"<{two.iri}> ff:about <{one.about[0].iri}> .".encode(),
        COMPARISON + f"<{one.iri}> ff:condition <{one.succedent.iri}> .".encode(),
    ]:
        assert "not valid" in reason(site(tmp_path, forged))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"NO_PROXY": "[::1]"}, None),
        ({"ALL_PROXY": "socks5://{closed}", "NO_PROXY": "[::1],127.0.0.1"}, None),
        ({"ALL_PROXY": "socks5://{closed}"}, "connection failed"),
        ({"ALL_PROXY": "gopher://{closed}"}, "ALL_PROXY is not the address"),
    ],
)
def test_proxy_settings(settings, cause, host, monkeypatch):
    for name in [x for x in os.environ if x.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with closed_port() as closed:
        for name, value in settings.items():
            monkeypatch.setenv(name, value.format(closed=closed.removeprefix("http://")))
        found = harvest([host.url], FetchLimits(retries=0))
    assert cause in found.failures[0].reason if cause else len(found.whole().reports) == 2


def test_a_mirror_does_not_become_the_reports_page(host, other, tmp_path):
    page = f"{host.url}/r0/index.html"
    site(tmp_path / "other", report(A))
    site(tmp_path / "other/global", report(A), copy_of=page)
    for sources in ([host.url, other.url], [f"{other.url}/global", host.url]):
        assert harvest(sources).reports[0].page == page


def test_the_publishers_own_host_has_the_last_word(host, other, tmp_path):
    own = f"{host.url}/plant"
    site(tmp_path / "one/own", report(own, 2))
    for day, failures in ((1, 0), (3, 1)):
        site(tmp_path / f"other/{day}", report(own, day))
        found = harvest([f"{other.url}/{day}", f"{host.url}/own"])
        assert (found.reports[0].issued.day, len(found.failures)) == (2, failures)


def test_no_one_overwrites_anothers_report(host, other, tmp_path):
    site(tmp_path / "other", report(A), report(A, 9), copy_of=host.url)
    assert days(host.url, other.url) == ([1], [other.url])
    assert days(other.url, tmp_path / "one") == ([1], [other.url])
    above = report("https://a.example") + f"<{A}/data> ff:feature 'closed' .".encode()
    assert "describes parts" in reason(
        host.url, site(tmp_path / "one/x", above) and f"{host.url}/x"
    )
    harmless = site(tmp_path / "y", report("https://a.example"))
    assert len(harvest([host.url, harmless]).whole().reports) == 3


def test_two_versions_of_one_date(tmp_path):
    one, more, else_ = (site(tmp_path / str(x), report(rules=x)) for x in ((1,), (1, 2), (3,)))
    assert harvest([one, more]).whole().graphs() == {A: report(rules=(1, 2))}
    assert "same date" in reason(one, else_)


def test_a_comparison_comes_only_when_asked_for(host, tmp_path):
    assert harvest([host.url], comparisons=True).whole().comparisons == ()
    (tmp_path / "one/global.ttl").write_bytes(COMPARISON)
    for source in (host.url, tmp_path / "one"):
        assert harvest([source]).whole().comparisons == ()
        assert [x.turtle for x in harvest([source], comparisons=True).comparisons] == [COMPARISON]


def test_an_endpoint(tmp_path):
    with oxigraph() as url:
        assert "holds no report" in reason(f"{url}/query")
        for iri in (A, B):
            headers = {"Content-Type": "text/turtle"}
            httpx.put(f"{url}/store", params={"graph": iri}, content=report(iri), headers=headers)
        found = harvest([f"{url}/query", site(tmp_path, report(A))]).whole()
    assert [(x.iri, x.source) for x in found.reports] == [(A, f"{url}/query"), (B, f"{url}/query")]


@pytest.mark.parametrize("scheme", ["http", "HTTP"])
def test_commands_on_one_report_keep_a_password_out_of_their_errors(scheme, host, tmp_path):
    address = host.url.replace("http://", f"{scheme}://me:secret@")
    for command, other in ((fourfold.convert, "x.pmml"), (fourfold.predict, "x.csv")):
        with pytest.raises(FourfoldError, match="Name one") as caught:
            command(address, tmp_path / other)
        assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("file", "term", "value", "cause"),
    [
        ("hungary/report.ttl", "tau", "7e0", "correlation outside"),
        ("hungary/report.ttl", "standardError", "-1e0", "from 0 up"),
        ("global.ttl", "sitesHolding", "5", "more sites"),
        ("global.ttl", "sitesCounted", "5", "more sites"),
        ("global.ttl", "oddsRatio", "1e9", "outside its interval"),
        ("global.ttl", "heterogeneityP", "2e0", "p-value"),
        ("global.ttl", "spread", "ff:Holds", "wrong kind"),
    ],
)
def test_an_impossible_figure_is_refused(small_heart_site, file, term, value, cause):
    turtle = (small_heart_site / file).read_text("utf-8")
    forged = re.sub(rf"ff:{term} \S+", f"ff:{term} {value}", turtle, count=1)
    with pytest.raises(FourfoldError, match=cause):
        validate(forged.encode())


@pytest.mark.parametrize("scheme", ["Basic", "Digest"])
def test_a_password_is_sent_in_the_way_that_the_server_asks_for(scheme, host):
    seen = []

    def ask(handler):
        handler.reply(401, WWW_Authenticate=f'{scheme} realm="x", nonce="1"')

    host.tricks["HEAD"] = ask
    host.tricks["/r0/report.ttl"] = lambda x: seen.append(x.headers["Authorization"]) or False
    harvest([host.url.replace("//", "//me:secret@") + "/r0/report.ttl"]).whole()
    assert [x.split()[0] for x in seen] == [scheme]
