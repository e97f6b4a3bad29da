"""Formulas that other sites published, counted here."""

from collections.abc import Sequence
from functools import cache
from math import log

import numpy as np
import polars as pl

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import And, Boolean, Formula, join
from fourfold.grammar.judgements import Outcome
from fourfold.grammar.parser import parse_item
from fourfold.grammar.quantifiers import ALPHA, DEPENDENCE, Missing, Quantifier
from fourfold.kb.knowledge.binding import LenientBinder
from fourfold.kb.procedures.shared.four_fold import cells, measures
from fourfold.kb.procedures.shared.over_time import design_effect_column
from fourfold.kb.procedures.site import Site
from fourfold.miners.rules.drift import DriftTest, Families, Links
from fourfold.miners.statistics.exact import TIE
from fourfold.ontology.formulas import Cedent, RulePattern, formula_of
from fourfold.ontology.records import Pattern

IS_COUNTED = pl.col("outcome").is_in([Outcome.HOLDS.value, Outcome.FAILS.value])
_NO_CEDENT, _UNKNOWN = -1, -2
"""In place of a formula's position: the rule has no such part, or this site cannot count it."""


class Recounter:
    """Binds published patterns to one site's table, and counts them there."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self.bound = LenientBinder(site.table).bound
        self.formula = cache(self._formula)

    def item(self, pattern: Pattern) -> Formula | None:
        """An item of knowledge in this site's terms, or None if the site cannot test it."""
        try:
            return self._site.table.schema.bind(parse_item(pattern.text).formula)
        except FourfoldError:
            return None

    def rules(
        self,
        patterns: Sequence[RulePattern],
        quantifier: Quantifier = DEPENDENCE,
        missing: Missing = Missing.DELETE,
        within: Sequence[Cedent | None] | None = None,
    ) -> pl.DataFrame:
        """The outcome, table, measures and p-value of each rule, perhaps within a group of rows.

        A rule that is not tested, or whose antecedent no row meets, has only its outcome. Without
        a quantifier of the user's, the test allows for drift and leaves out standstills.
        """
        formulas: list[Boolean] = []
        counter = self._site.counter.running if quantifier is DEPENDENCE else self._site.counter

        @cache
        def position(*parts: Cedent | None) -> int:
            own = [self.formula(x) for x in parts if x]
            if not own or not all(own):
                return _UNKNOWN if own else _NO_CEDENT
            formulas.append(join(And, filter(None, own)))
            return len(formulas) - 1

        groups = zip(patterns, within or [None] * len(patterns), strict=True)
        places = [
            (position(x.antecedent), position(x.succedent), position(x.condition, y))
            for x, y in groups
        ]
        rules = np.array(places, np.int64).reshape(-1, 3)
        tested = (rules != _UNKNOWN).all(axis=1)
        true, counts = np.zeros(len(rules), np.bool_), np.zeros((len(rules), 4), np.int64)
        true[tested], counts[tested] = counter.verify_all(
            formulas, rules[tested], quantifier, missing
        )
        log_p, effects = np.zeros(len(rules)), np.ones(len(rules))
        links = Links.of(*rules[tested].T[:, :, None])
        log_p[tested], effects[tested], _ = DriftTest(counter.table, formulas).one_sided(
            links, counts[tested], -1 if quantifier.negative else 1, Families()
        )
        if quantifier is DEPENDENCE:
            true &= log_p <= log(ALPHA) + TIE
        outcomes = [Outcome.NOT_TESTED, Outcome.TOO_FEW_ROWS, Outcome.HOLDS, Outcome.FAILS]
        which = np.select([~tested, counts[:, :2].sum(axis=1) == 0, true], [0, 1, 2], 3)
        frame = pl.DataFrame(cells(counts)).with_columns(
            *measures(),
            design_effect_column(effects),
            p_value=np.exp(log_p),
            outcome=pl.Series([x.value for x in outcomes]).gather(which),
        )
        return frame.with_columns(pl.when(IS_COUNTED).then(pl.exclude("outcome")))

    def _formula(self, cedent: Cedent) -> Boolean | None:
        return self.bound(formula_of(cedent))
