"""What users stored with a release opens whole in every later one.

``releases/N`` has simulated data, a study, knowledge and the report as format N wrote them. Those
files never change. A new format gets a new folder.
"""

from pathlib import Path

import pytest
from pyoxigraph import RdfFormat, parse

import fourfold
from fourfold.kb.sites.validate import read_report
from fourfold.ontology.mapping import to_triples
from fourfold.ontology.vocabulary import FORMAT_VERSION

RELEASES = [Path(__file__).parent / f"releases/{x}" for x in range(1, FORMAT_VERSION + 1)]


@pytest.mark.parametrize("folder", RELEASES, ids=lambda x: x.name)
def test_a_stored_report_is_read_whole_and_compared_with_a_fresh_one(folder, tmp_path):
    stored = (folder / "report.ttl").read_bytes()
    assert set(to_triples(read_report(stored))) == {
        x.triple for x in parse(stored, RdfFormat.TURTLE)
    }
    other = stored.replace(b"/release-", b"/earlier-")
    (tmp_path / "other.ttl").write_bytes(other)
    fresh = fourfold.run(folder, tmp_path / "site").parent
    compared = fourfold.compare(fresh, tmp_path / "other.ttl", out=tmp_path / "both").to_polars()
    both = compared.filter(sites_holding=2)
    assert {"knowledge", "rules", "patterns", "signatures", "episodes"} <= set(both["question"])
