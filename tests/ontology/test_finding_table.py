"""The table's shortcuts for choosing rows, each against the plain query in polars."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fourfold.ontology.finding_table import FindingTable
from fourfold.ontology.kinds.rules import RuleFinding

ROWS = st.lists(
    st.tuples(st.none() | st.integers(1, 3), st.sampled_from([None, "holds", "fails"])), max_size=5
)


def table_of(rows):
    frame = pl.DataFrame(rows, {"rank": pl.Int64, "outcome": pl.String}, orient="row")
    return FindingTable(RuleFinding, frame.with_row_index("place"))


@given(ROWS)
def test_a_condition_that_is_null_keeps_no_row(rows):
    table, is_late = table_of(rows), pl.col("rank") > 1
    frame = table.frame
    assert_frame_equal(table.filter(is_late).frame, frame.filter(is_late))
    assert_frame_equal(table.filter(frame["rank"] > 1).frame, frame.filter(is_late))
    assert_frame_equal(
        table.filter(is_late, outcome="holds").frame, frame.filter(is_late, outcome="holds")
    )
    assert_frame_equal(table.ranked.frame, frame.drop_nulls("rank"))
    assert_frame_equal(table.unranked.frame, frame.filter(pl.col("rank").is_null()))


@given(ROWS.filter(bool), st.lists(st.integers(0, 4), max_size=5))
def test_rows_are_taken_in_the_order_given(rows, places):
    places = [x % len(rows) for x in places]
    assert table_of(rows).take(places).frame["place"].to_list() == places


def test_a_table_without_ranks_has_none_of_its_own():
    table = FindingTable(RuleFinding, pl.DataFrame({"a": [1, 2]}))
    assert (len(table.ranked), len(table.unranked)) == (0, 2)
