"""XES, the event logs of process mining: a row for each event, with its trace's attributes."""

from xml.parsers import expat

from fourfold.grammar.errors import FourfoldError, NoRowsError
from fourfold.inputs.files.records import Parsed, Records

CASE = "case:concept:name"
"""The column of traces, named as process mining tools name it."""

MAX_NESTING = 50

_VALUES = {"string", "date", "int", "float", "boolean", "id"}


def read_xes(data: bytes) -> Parsed:
    """Only a document type can declare an entity or name a file to fetch, so one is refused."""
    if not data.strip():
        raise NoRowsError("the file is empty.")
    reader = _Reader()
    try:
        reader.parser.Parse(data, True)
    except FourfoldError:
        raise
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise FourfoldError(f"this is not well-formed XML: {error}.") from None
    return reader.records.parsed()


class _Reader:
    def __init__(self) -> None:
        self.parser, self.records = expat.ParserCreate(), Records()
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.StartDoctypeDeclHandler = self._refuse_document_type
        self._path: list[str] = []
        self._trace: dict[str, str] = {}
        self._events: list[tuple[dict[str, str], int]] = []
        self._names: set[str] = set()

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name, line = name.rpartition(":")[2], self.parser.CurrentLineNumber
        if not self._path and name != "log":
            raise FourfoldError(f"of XML, only XES is read. That starts with <log>, not <{name}>.")
        if len(self._path) >= MAX_NESTING:
            raise FourfoldError(f"line {line}: elements are nested more than {MAX_NESTING} deep.")
        above, key = self._path[1:], attributes.get("key")
        self._path.append(name)
        if name == "event" and above in ([], ["trace"]):
            self._events.append(({}, line))
        elif name in _VALUES and key and above == ["trace"]:
            self._trace[f"case:{key}"] = attributes.get("value", "")
        elif name in _VALUES and key and above in (["event"], ["trace", "event"]):
            self._events[-1][0][key] = attributes.get("value", "")

    def _end(self, _: str) -> None:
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

    def _refuse_document_type(self, *_: object) -> None:
        raise FourfoldError(
            f"line {self.parser.CurrentLineNumber}: fourfold follows no document type and expands "
            "no entities. XES needs no <!DOCTYPE …>."
        )
