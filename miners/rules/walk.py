"""The paper's way to search: depth first through the antecedents, on bit strings.

A *context* is a condition with a succedent. A *job* is a context with the first literal of an
antecedent. The kernel returns often and goes on where it stopped, so Python can hear Ctrl-C.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fourfold.miners.rules.bitstrings import (
    BitStrings,
    count_all,
    count_both,
    evaluate_cedent,
    intersect,
)
from fourfold.miners.rules.space import CedentPlan
from fourfold.miners.rules.verifying import OPTIMISTIC, decide, least_base, may_reach_lift
from fourfold.runtime.arrays import Bits, Codes, Counts, Flags, Floats, aligned_bits
from fourfold.runtime.jit import inner, kernel, total
from fourfold.runtime.sizes import STEPS_PER_CALL

_BATCH = 8192
"""The rules that one call of the kernel may return: enough to hide the cost of the call."""
_JOB, _STOP, _DEPTH, _CONTEXT, _LEAST = range(5)


class SearchTask(NamedTuple):
    """What stays the same throughout a search."""

    strings: BitStrings
    plan: CedentPlan
    attribute: Codes
    conditions: Codes
    succedents: Codes
    terms: Floats
    missing: int
    gap_rows: int
    """The most rows that an antecedent can leave unknown."""
    width: int


class RuleBatch(NamedTuple):
    """True rules: the number of each one's context, its antecedent and its four-fold table."""

    contexts: Counts
    antecedents: Codes
    counts: Counts


class _Stack(NamedTuple):
    """The current antecedent and its prefixes. Index d stands for its first d literals."""

    state: Counts
    path: Codes
    strings: Bits
    anchor: Codes
    """The depth that the last literal narrowed: for a disjunction, where that began."""
    length: Codes
    """The literals so far in the last partial cedent."""
    reach: Counts
    """By literal, the most that a can be once it is added; -1 if that is below the base."""
    open: Flags
    """By slot, whether it may come next."""
    classes: Bits
    """The context's rows by condition and succedent; then the rows that can count in a."""
    totals: Counts
    spare: Bits
    tally: Counts


def job_count(search: SearchTask) -> int:
    return len(search.conditions) * len(search.succedents) * _first_literal_count(search.plan)


def walk(search: SearchTask, jobs: range) -> Iterator[RuleBatch]:
    """The true rules of some jobs, in batches that may be empty."""
    depths, words = search.width + 1, len(search.strings.rows)
    stack = _Stack(
        np.array([jobs.start, jobs.stop, 0, -1, 0]),
        np.zeros(depths, np.int32),
        _ones(depths, 2, words),
        np.zeros(depths, np.int32),
        np.zeros(depths, np.int32),
        np.zeros((depths, len(search.plan.slot)), np.int64),
        np.zeros((depths, len(search.plan.attribute)), np.bool_),
        aligned_bits(7, words),
        np.zeros(6, np.int64),
        _ones(3, 3, words),
        np.zeros((2, 3, 3), np.int64),
    )
    out = RuleBatch(
        np.empty(_BATCH, np.int64),
        np.empty((_BATCH, search.width), np.int32),
        np.empty((_BATCH, 4), np.int64),
    )
    while True:
        count = _walk(search, stack, out)
        yield RuleBatch(*(column[:count].copy() for column in out))
        if stack.state[_JOB] >= jobs.stop and not stack.state[_DEPTH]:
            return


def _ones(*shape: int) -> Bits:
    bits = aligned_bits(*shape)
    return np.invert(bits, out=bits)


def _first_literal_count(plan: CedentPlan) -> int:
    return int(plan.starts[-1] - plan.starts[0])


@inner
def _uses(search: SearchTask, cedent: Codes, attribute: int) -> bool:
    for literal in cedent:  # noqa: SIM110
        if search.attribute[literal] == attribute:
            return True
    return False


@inner
def _load_context(search: SearchTask, stack: _Stack, condition: Codes, succedent: Codes) -> bool:
    """Sort the rows into the context's classes, and say whether any rule can be true in it."""
    strings, classes, totals = search.strings, stack.classes, stack.totals
    for literal in succedent:
        if literal >= 0 and _uses(search, condition, search.attribute[literal]):
            return False
    z, y, spare = stack.spare[0], stack.spare[1], stack.spare[2, 1]
    z_maybe = z[1] if evaluate_cedent(strings, condition, z, spare) else z[2]
    y_maybe = y[1] if evaluate_cedent(strings, succedent, y, spare) else y[2]
    for c in range(2):
        for i in range(len(spare)):
            rows = z_maybe[i] & ~z[2, i] if c else z[2, i]
            classes[3 * c, i] = rows & ~y_maybe[i]
            classes[3 * c + 1, i] = rows & y_maybe[i] & ~y[2, i]
            classes[3 * c + 2, i] = rows & y[2, i]
    for k in range(6):
        totals[k] = count_both(classes[k], classes[k], strings.shifts)
        for truth in range(3):
            stack.tally[k // 3, truth, k % 3] = 0
    if not may_reach_lift(search.terms, totals[2] - search.gap_rows, total(totals) - totals[2]):
        return False
    optimistic = search.missing == OPTIMISTIC
    intersect(classes[6], z_maybe if optimistic else z[2], y_maybe if optimistic else y[2])
    stack.state[_LEAST] = least_base(search.terms, totals[0] + totals[2] - search.gap_rows)
    return bool(count_both(classes[6], classes[6], strings.shifts) >= stack.state[_LEAST])


@inner
def _open_slots(
    search: SearchTask, stack: _Stack, depth: int, condition: Codes, succedent: Codes
) -> bool:
    """Mark the slots that may come next, and say whether there are any."""
    plan, found = search.plan, False
    last = plan.slot[stack.path[depth - 1]] if depth else -1
    may_stay = depth > 0 and stack.length[depth] < plan.longest[last]
    may_leave = depth == 0 or stack.length[depth] >= plan.shortest[last]
    for slot in range(last + 1, len(plan.attribute)):
        stays = depth > 0 and plan.partial[slot] == plan.partial[last]
        free = plan.follows[last, slot] and (may_stay if stays else may_leave)
        if free:
            attribute = plan.attribute[slot]
            free = not _uses(search, condition, attribute) and not _uses(
                search, succedent, attribute
            )
            for i in range(depth):
                other = plan.slot[stack.path[i]]
                free &= plan.attribute[other] != attribute
                free &= plan.equivalence[other] != plan.equivalence[slot]
        stack.open[depth, slot] = free
        found |= free
    return found


@inner
def _prune(search: SearchTask, stack: _Stack, depth: int) -> int:
    """Count what each next literal would leave in a, and return how many were counted.

    A literal that fell below the base further up is not counted again, nor one for which its
    slot's earlier literals leave too few rows.
    """
    plan, strings, counted = search.plan, search.strings, 0
    plane = int(search.missing == OPTIMISTIC and search.gap_rows > 0)
    rows = stack.spare[2, 2]
    intersect(rows, stack.strings[depth, plane], stack.classes[6])
    first = plan.slot[stack.path[depth - 1]] + 1 if depth else 0
    whole, least = count_both(rows, rows, strings.shifts), stack.state[_LEAST]
    for slot in range(first, len(plan.attribute)):
        left = whole
        for literal in range(plan.starts[slot], plan.starts[slot + 1]):
            reach = stack.reach[stack.anchor[depth], literal] if depth else 0
            if reach >= 0 and stack.open[depth, slot] and not strings.disjunctive[literal]:
                reach = -1
                if left >= least:
                    own = count_both(rows, strings.bits[literal, plane], strings.shifts)
                    left -= own * (plan.exclusive[slot] and not plane)
                    reach, counted = own if own >= least else -1, counted + 1
            stack.reach[depth, literal] = reach
    return counted


@inner
def _push(search: SearchTask, stack: _Stack, depth: int, widens: bool) -> None:
    """Make the strings of the antecedent that ends in the literal at this depth."""
    for plane in range(1 + (search.gap_rows > 0)):
        out, narrowed = (
            stack.strings[depth + 1, plane],
            stack.strings[stack.anchor[depth + 1], plane],
        )
        own, earlier = search.strings.bits[stack.path[depth], plane], stack.strings[depth, plane]
        if widens:
            for i in range(len(out)):
                out[i] = narrowed[i] & own[i] | earlier[i]
        else:
            intersect(out, narrowed, own)


@inner
def _count(search: SearchTask, stack: _Stack, depth: int, pushed: bool) -> None:
    """Fill the tally of the antecedent that ends in the literal at this depth."""
    strings, literal = search.strings, stack.path[depth]
    for k in range(6):
        if not stack.totals[k]:
            continue
        true = maybe = 0
        for plane in range(1 + (search.gap_rows > 0)):
            rows = stack.classes[k]
            if pushed:
                maybe = count_both(stack.strings[depth + 1, plane], rows, strings.shifts)
            elif k == 2 and plane == 0 and search.missing != OPTIMISTIC:
                maybe = stack.reach[depth, literal]
            else:
                string = strings.bits[literal, plane]
                maybe = count_all(stack.strings[depth, plane], string, rows, strings.shifts)
            true = true if plane else maybe
        stack.tally[k // 3, 2, k % 3] = true
        stack.tally[k // 3, 1, k % 3] = maybe - true
        stack.tally[k // 3, 0, k % 3] = stack.totals[k] - maybe


@kernel
def _walk(search: SearchTask, stack: _Stack, out: RuleBatch) -> int:
    plan, state, path = search.plan, stack.state, stack.path
    begin, end = plan.starts[0], plan.starts[-1]
    cost = len(search.strings.rows) + 100
    depth, found, work = state[_DEPTH], 0, 0
    condition = search.conditions[max(0, state[_CONTEXT]) // len(search.succedents)]
    succedent = search.succedents[max(0, state[_CONTEXT]) % len(search.succedents)]
    while found < len(out.contexts) and work < STEPS_PER_CALL:
        work += 10
        if depth:
            path[depth] += 1
            if path[depth] == end:
                depth -= 1
                continue
        else:
            if state[_JOB] >= state[_STOP]:
                break
            context = state[_JOB] // (end - begin)
            if context != state[_CONTEXT]:
                condition = search.conditions[context // len(search.succedents)]
                succedent = search.succedents[context % len(search.succedents)]
                work += 20 * cost
                if not _load_context(search, stack, condition, succedent):
                    state[_JOB] = (context + 1) * (end - begin)
                    continue
                state[_CONTEXT] = context
                _open_slots(search, stack, depth, condition, succedent)
                work += cost * _prune(search, stack, depth)
            path[0] = begin + state[_JOB] % (end - begin)
            state[_JOB] += 1
        literal = path[depth]
        slot = plan.slot[literal]
        if stack.reach[depth, literal] < 0 or not stack.open[depth, slot]:
            continue
        work += 2 * cost
        stays = depth > 0 and plan.partial[slot] == plan.partial[plan.slot[path[depth - 1]]]
        pushed = search.strings.disjunctive[literal]
        stack.length[depth + 1] = stack.length[depth] + 1 if stays else 1
        stack.anchor[depth + 1] = stack.anchor[depth] if stays and pushed else depth
        if pushed:
            _push(search, stack, depth, stays)
        if plan.ends[slot] and stack.length[depth + 1] >= plan.shortest[slot]:
            _count(search, stack, depth, pushed)
            true, a, b, c, d = decide(search.terms, search.missing, stack.tally)
            if search.missing == OPTIMISTIC:
                work += 10 * (
                    total(stack.tally) - a - b - c - d + search.gap_rows + stack.totals[1]
                )
            if true:
                out.contexts[found] = state[_CONTEXT]
                for i in range(search.width):
                    out.antecedents[found, i] = path[i] if i <= depth else -1
                counts = out.counts[found]
                counts[0], counts[1], counts[2], counts[3] = a, b, c, d
                found += 1
        if depth + 1 < search.width and _open_slots(search, stack, depth + 1, condition, succedent):
            if not pushed:
                _push(search, stack, depth, pushed)
            depth += 1
            work += cost * _prune(search, stack, depth)
            path[depth] = plan.starts[slot + 1] - 1
    state[_DEPTH] = depth
    return found
