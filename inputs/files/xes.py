"""XES, the event logs of process mining: a row for each event, with its trace's attributes."""

import re

from fourfold.grammar.errors import FourfoldError, NoRowsError
from fourfold.inputs.files.columns import as_texts
from fourfold.inputs.files.records import Parsed, Records
from fourfold.inputs.files.xml import scan_xml

CASE = "case:concept:name"
"""The column of traces, named as process mining tools name it."""


_VALUES = {"string", "date", "int", "float", "boolean", "id"}


def read_xes(data: bytes) -> Parsed:
    if not data.strip():
        raise NoRowsError("the file is empty.")
    events = _XesEvents()
    scan_xml(data, events.start, events.end)
    found = events.records.parsed()
    # A key that is the same throughout, such as a transition that always completes, names nothing.
    columns = zip(found.names, found.columns, strict=True)
    varied = {name for name, x in columns if len(as_texts(x).texts) > 1}
    event = [x for x in events.classifier if x in varied] or {"concept:name"} & {*found.names}
    declared = {"event": tuple(event), "by": (CASE,) if CASE in varied else ()}
    return found._replace(declared=declared)


class _XesEvents:
    """Collects a row for each event, as the elements go by."""

    def __init__(self) -> None:
        self.records = Records()
        self.classifier: list[str] = []
        """The keys of the first classifier of events, which together name their classes."""
        self._path: list[str] = []
        self._trace: dict[str, str] = {}
        self._events: list[tuple[dict[str, str], int]] = []
        self._names: set[str] = set()

    def start(self, name: str, attributes: dict[str, str], line: int) -> None:
        name = name.rpartition(":")[2]
        if not self._path and name != "log":
            raise FourfoldError(f"of XML, only XES is read. That starts with <log>, not <{name}>.")
        above, key = self._path[1:], attributes.get("key")
        self._path.append(name)
        if name == "event" and above in ([], ["trace"]):
            self._events.append(({}, line))
        elif name == "classifier" and not self.classifier and attributes.get("scope") != "trace":
            keys = re.findall(r"'[^']+'|\S+", attributes.get("keys", ""))
            self.classifier = [x.strip("'") for x in keys]
        elif name in _VALUES and key and above == ["trace"]:
            self._trace[f"case:{key}"] = attributes.get("value", "")
        elif name in _VALUES and key and above in (["event"], ["trace", "event"]):
            self._events[-1][0][key] = attributes.get("value", "")

    def end(self, _: str) -> None:
        name = self._path.pop()
        if len(self._path) != 1:
            return
        if name == "trace":  # Each is a sequence, even if it has no name or another's.
            case = self._trace.get(CASE, "")
            if not case or case in self._names:
                self._trace[CASE] = case = f"{case} #{len(self._names) + 1}".strip()
            self._names.add(case)
        for event, line in self._events:
            self.records.add(event | self._trace, line)
        self._trace, self._events = {}, []
