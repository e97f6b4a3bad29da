"""The cases of a log, such as patients, which a report must not single out any more than rows."""

import numpy as np

from fourfold.grammar.conventions import SMALLEST_GROUP
from fourfold.inputs.logs.log import Log
from fourfold.miners.chance.sequences import is_log_of_cases
from fourfold.runtime.arrays import Counts


def may_have_cases(log: Log) -> bool:
    """Whether a log's sequences may be people. They are taken to be, unless they are machines.

    Machines are few, or called so, or have consoles or priorities, or each have their own classes.
    """
    return log.derived(_may_have_cases)


def cases_of_classes(log: Log) -> Counts:
    """How many cases each class occurs in. Without cases, each event counts as one."""
    if not may_have_cases(log):
        return log.counts
    return np.bincount(log.derived(_classes_of_sequences)[1], minlength=len(log.classes))


def _may_have_cases(log: Log) -> bool:
    details = log.details
    is_of_machines = details.of_machines or details.console or details.priority
    if len(log.sequences) < 2 * SMALLEST_GROUP or is_of_machines:
        return bool(len(log)) and not details.of_machines and is_log_of_cases(log)
    sequences, codes = log.derived(_classes_of_sequences)
    is_shared = np.bincount(codes)[codes] >= SMALLEST_GROUP
    return 2 * len(np.unique(sequences[is_shared])) > len(log.sequences)


def _classes_of_sequences(log: Log) -> tuple[Counts, Counts]:
    """Each sequence and class that occur together, once."""
    return np.divmod(np.unique(log.sequence * len(log.classes) + log.codes), len(log.classes))
