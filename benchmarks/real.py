"""A scoreboard on real tables with known answers. ``docs/benchmarks.md`` has the method.

``python -m benchmarks real [PART...] [SET...] [TABLE...]`` runs some of it, as in
``real facts pima``.
"""

import logging
import re
import sys
from time import process_time

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import r2_score
from threadpoolctl import threadpool_limits

import fourfold
from benchmarks.real_tables import SETS, tables_of
from benchmarks.timing import SHARED, header, row
from fourfold.grammar.arithmetic import columns_in
from fourfold.grammar.formulas import attributes_of
from fourfold.grammar.parser import parse_boolean

FOLDS, BLOCKS = 3, 24
OPPOSITES = {" ++ ": " +- ", " +- ": " ++ ", " ->+ ": " ->- ", " ->- ": " ->+ "}
TRIALS = {
    "switch-and-back": ("Y", "X ++ Y", {"X"}),
    "tool-wear": ("Y", "X ++ Y", {"X"}),
    "smokers": ("cancer", "cigs ->+ cancer(yes)", {"cigs", "years", "packs"}),
    "nested-batches": ("A", "B ++ A", set()),
}
"""For each simulated trial: its outcome, a claim, and the columns that measure its one cause."""


def verdicts(frame, facts):
    return [x["verdict"] for x in fourfold.check(frame, facts)]


def opposite(fact):
    return re.sub("|".join(map(re.escape, OPPOSITES)), lambda x: OPPOSITES[x[0]], fact, count=1)


def columns_of(formula):
    """The columns that a formula reads, also through arithmetic and lags."""
    return {y for x in attributes_of(parse_boolean(formula)) for y in columns_in(x)}


def columns_of_term(term):
    if " ∧ " in term:
        return columns_of(term)
    return {y for x in term.split(" × ") for y in columns_in(x)}


def by_drivers(table):
    """The columns of each term."""
    return [columns_of_term(x["attribute"]) for x in fourfold.drivers(table.frame, table.target)]


def by_explain(table):
    """The columns of each rule."""
    return [columns_of(x["antecedent"]) for x in fourfold.explain(table.frame, table.target)]


def missed(table, terms):
    return [x for x in table.drivers if not any(own & set(x.split("|")) for own in terms)]


def plain_rules(frame, target):
    """The columns that `rules` links with the target by one literal on each side."""
    found = fourfold.rules(frame, target=target).to_polars()
    sides = found.filter(pl.col("condition").is_null()).select("antecedent", "succedent")
    names = (attributes_of(*map(parse_boolean, x)) for x in sides.iter_rows())
    return {y for x in names if len(x) == 2 and target in x for y in x} - {target}


def has_plain_rule(table):
    return bool(plain_rules(table.frame, table.target) & set(table.drivers[0].split("|")))


def trial_answers(name):
    """Whether `check`, `rules` and `drivers` each give a trial's right answer."""
    file, (target, claim, causes) = SHARED / f"known/trials/{name}.csv", TRIALS[name]
    (verdict,) = verdicts(file, claim)
    terms = [x for x in fourfold.drivers(file, target) if x["evidence"] == "confirmed"]
    named = {y for x in terms for y in columns_of_term(x["attribute"])}
    if not causes:
        is_open = verdict not in ("confirmed", "contradicted")
        return is_open, not len(fourfold.rules(file)), not named
    has_rule = bool(plain_rules(file, target) & causes)
    return verdict == "confirmed", has_rule, bool(named) and named <= causes


def drivers_model(train, test, target, outcome):
    return fourfold.drivers(train, target).predict(test.drop(target)).to_polars()["expected"]


def peer_model(regressor, classifier, **settings):
    @threadpool_limits.wrap(1)  # Threads that wait for work would count as CPU time.
    def predicted(train, test, target, outcome):
        both = pl.concat([train, test]).drop(target)
        labels = [x for x in both.columns if not both[x].dtype.is_numeric()]
        coded = both.with_columns(pl.col(labels).rank("dense")).to_numpy().astype(float)
        old, new = np.split(coded, [len(train)])
        if outcome.dtype == bool:
            return classifier(**settings).fit(old, outcome).predict_proba(new)[:, 1]
        return regressor(**settings).fit(old, outcome).predict(new)

    return predicted


boosting_model = peer_model(
    HistGradientBoostingRegressor, HistGradientBoostingClassifier, random_state=0
)


def ebm_model(*arguments):
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    kinds = ExplainableBoostingRegressor, ExplainableBoostingClassifier
    return peer_model(*kinds, n_jobs=1)(*arguments)


def held_out_fit(table, model):
    """R² of the predictions for blocks of rows that are held out in turn, and the CPU seconds.

    An outcome of two values is 1 for the rarer, which makes R² the Brier skill score.
    """
    frame = table.frame.drop_nulls(table.target)
    outcome = frame[table.target]
    if outcome.n_unique() == 2:
        outcome = outcome == outcome.value_counts().sort("count", table.target)[0, 0]
    outcome, expected = outcome.to_numpy(), np.empty(len(frame))
    folds, start = np.arange(len(frame)) * BLOCKS // len(frame) % FOLDS, process_time()
    for held in (folds == x for x in range(FOLDS)):
        expected[held] = model(
            frame.filter(~held), frame.filter(held), table.target, outcome[~held]
        )
    return r2_score(outcome, expected), process_time() - start


def facts(tables):
    header("Table", "Fact", "Verdict", "Of its opposite")
    found = []
    for table in tables:
        both = (verdicts(table.frame, x) for x in (table.facts, list(map(opposite, table.facts))))
        for fact, *own in zip(table.facts, *both, strict=True):
            row(table.name, f"`{fact}`", *own)
            found.append(own)
    own, opposites = zip(*found, strict=True)
    print(
        f"\nOf {len(own)} facts, {own.count('confirmed')} are confirmed and "
        f"{own.count('consistent')} consistent. "
        f"Of their opposites, {opposites.count('confirmed')} are confirmed."
    )


def naming(tables, method, unit):
    header("Table", unit, "Drivers named", "Missed")
    named = 0
    for table in tables:
        terms = method(table)
        left = missed(table, terms)
        named += (own := len(table.drivers) - len(left))
        names = ", ".join(x.replace("|", " or ") for x in left)
        row(table.name, len(terms), f"{own} of {len(table.drivers)}", names)
    print(f"\n{named} of {sum(len(x.drivers) for x in tables)} drivers are named.")


def drivers(tables):
    naming(tables, by_drivers, "Terms of `drivers`")


def explain(tables):
    naming(tables, by_explain, "Rules of `explain`")


def rules(tables):
    header("Table", "Strongest driver", "Has a plain rule")
    for table in tables:
        row(table.name, table.drivers[0].replace("|", " or "), has_plain_rule(table))


def trials(_):
    header("Trial", "`check` is right", "`rules` is right", "`drivers` is right")
    for name in TRIALS:
        row(name, *trial_answers(name))


def beside(tables, name, peer):
    header("Table", "R² of `drivers`", f"R² of {name}", "CPU seconds", "The peer's, as a multiple")
    found = []
    for table in tables:
        (own, seconds), (other, slower) = (held_out_fit(table, x) for x in (drivers_model, peer))
        row(table.name, f"{own:.2f}", f"{other:.2f}", f"{seconds:.2f}", f"{slower / seconds:.1f}")
        found.append((own, other, slower / seconds))
    own, other, speed = np.median(found, axis=0)
    print(f"\nThe median R² is {own:.2f} against {other:.2f}, at {speed:.1f} times the speed.")


def fit(tables):
    beside(tables, "gradient boosting", boosting_model)


def ebm(tables):
    beside(tables, "EBM", ebm_model)


PARTS = {x.__name__: x for x in (facts, drivers, explain, rules, trials, fit, ebm)}


def main(*words):
    logging.disable()
    sets = {x: tables_of(x) for x in SETS}
    names = {y.name for x in sets.values() for y in x}
    if unknown := set(words) - {*PARTS, *SETS, *names}:
        sys.exit(f"{unknown.pop()!r} is no table, and none of {', '.join([*PARTS, *SETS])}.")
    groups = {x: sets[x] for x in words if x in SETS}
    if tables := [y for x in sets.values() for y in x if y.name in words]:
        groups["chosen tables"] = tables
    for part in [x for x in words if x in PARTS] or PARTS:
        for name, own in (groups or {x: sets[x] for x in ("textbook", "further")}).items():
            print(f"\n### {part}: {name}\n", flush=True)
            PARTS[part](own)
            if part == "trials":  # They are the same for every set.
                break
