import pytest

from fourfold.grammar.judgements import Step
from fourfold.inputs.logs.log import Log
from fourfold.kb.knowledge.event_links import ExpertGraph
from fourfold.kb.knowledge.items import Knowledge

LOG = Log.of(range(5), ["a1", "a2", "b", "c", "d"], variables={"a1": "A", "a2": "A"})
EXPERTS = ExpertGraph(Knowledge.parse(["A ~> b within 1h", "B ~> c"]).items, LOG)


@pytest.mark.parametrize(
    ("link", "step", "items"),
    [
        (("a1", "b"), Step.MEMBERSHIP, 1),
        (("A", "b", 3600), Step.MEMBERSHIP, 1),
        (("a2", "b", 3601), Step.BELOW_BOUNDS, 1),
        (("a2", "c", 9999), Step.CHAIN, 2),
        (("b", "a1"), Step.OPPOSITION, 1),
        (("c", "a1"), Step.OPPOSITION, 2),
        (("c", "d"), Step.UNEXPLAINED, 0),
        (("a1", "a2"), Step.UNEXPLAINED, 0),
    ],
)
def test_a_link(link, step, items):
    found = EXPERTS.explain(*link)
    assert (found.step, len(found.items)) == (step, items)


def test_a_chain_stands_as_its_worst_link():
    assert EXPERTS.explain_chain(["a1", "a2", "b", "c"]).step is Step.MEMBERSHIP
    assert EXPERTS.explain_chain(["a1", "b", "d"]).step is Step.UNEXPLAINED
    assert EXPERTS.explain_chain(["d", "c", "b"]).step is Step.OPPOSITION
