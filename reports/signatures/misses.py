"""What the page and the terminal say where nothing warns of a target in time."""

from collections.abc import Mapping

from fourfold.grammar.frequencies import percent
from fourfold.inputs.logs.details import class_words
from fourfold.inputs.logs.durations import format_duration
from fourfold.miners.signatures.misses import SELDOM_RIGHT, TOO_LATE, UNDER_WAY
from fourfold.miners.signatures.model import TIME_TO_ACT
from fourfold.ontology.kinds.chains import NearMissRecord


def no_warning(
    miss: NearMissRecord | None, lead: float | None, in_seconds: bool, notes: Mapping[str, str]
) -> tuple[str, str]:
    """A sentence that says so, and one on the nearest miss."""
    lead = lead or TIME_TO_ACT * in_seconds
    ahead = f" {format_duration(lead, in_seconds)} ahead" if lead else ""
    verdict = f"Nothing warns of it{ahead}."
    if not miss:
        return verdict, "No class comes before it clearly more than chance has it."
    delay, share = format_duration(miss.lead_time, in_seconds), percent(miss.share)
    reasons = {
        TOO_LATE: f"it comes only {delay} ahead",
        SELDOM_RIGHT: f"it comes {delay} ahead, but is right only {share} of the time",
        UNDER_WAY: f"in {share} of its hits, the target had already begun",
    }
    unconfirmed = f"it comes {delay} ahead, but that was not confirmed on both parts of the log"
    name = class_words(miss.earlier.name, notes.get(miss.earlier.name))
    return verdict, f"The nearest miss is {name}: {reasons.get(miss.reason, unconfirmed)}."
