"""Which devices are neighbours, so that an event on one can lead to an event on the other."""

from fourfold.grammar.errors import FourfoldError, pluralize, quoted_list
from fourfold.inputs.files.columns import as_texts
from fourfold.inputs.files.sheets import Source, read_sheet
from fourfold.inputs.logs.log import Log
from fourfold.runtime import progress


def read_neighbours(source: Source, log: Log) -> tuple[tuple[str, str], ...]:
    """The pairs of a log's devices in a table of two columns. With "none", no pair."""
    if str(source).casefold() == "none" or not len(log):
        return ()
    sheet = read_sheet(source)
    if len(sheet.columns) != 2:
        raise FourfoldError(
            f"{sheet.origin}: neighbours need two columns, with a pair of devices in each row. "
            f"It has {pluralize(len(sheet.columns), 'column')}."
        )
    if len(log.sequences) < 2:
        raise FourfoldError("neighbours need the log's column of devices. Name it with --by.")
    texts = map(as_texts, sheet.columns.values())
    rows = zip(*(x.texts.extend_constant(None, 1).gather(x.codes) for x in texts), strict=True)
    pairs, devices = {(min(x), max(x)) for x in rows if all(x) and x[0] != x[1]}, set(log.sequences)
    if not (known := sorted(x for x in pairs if devices.issuperset(x))):
        raise FourfoldError(
            f"{sheet.origin}: no row names two devices of the log, which are "
            f"{quoted_list(log.sequences)}."
        )
    if absent := sorted({y for x in pairs for y in x} - devices):
        progress.log.warning("%s: the log has no events of %s.", sheet.origin, quoted_list(absent))
    return tuple(known)
