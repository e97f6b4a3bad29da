"""Records: frozen dataclasses that name their RDF class and the property of each field.

Every term is written out, so a Python name can change without changing a report::

    @record("ff:Bin")
    class Bin(Resource):
        rows: Annotated[int, "ff:rows"]

A tuple is a property with several values. RDF gives those no order, so they are kept by rank, or
else by name.
"""

from collections.abc import Callable, Iterable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from enum import Enum, auto
from functools import cache
from operator import attrgetter
from types import NoneType
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    NamedTuple,
    TypeVar,
    cast,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

ROUNDED = "rounded"
"""After a column's property, says that a report has its values ``rounded``."""


class Figure(Enum):
    """After a number's property, says what it is, by which the gate masks and rounds it.

    Without one, a whole number counts rows or events, so a new field is rounded by default.
    """

    GROUP = auto()
    """The rows, events or cases that its record is about. A record of a few is withheld."""
    CASES = auto()
    """The same, where a log's sequences may be people."""
    PART = auto()
    """Some of those. A count of a few is withheld."""
    EXACT = auto()
    """It counts no rows, as a rank, a setting or a number of findings, or it is a duration."""
    MEAN = auto()


Function = TypeVar("Function", bound=Callable[..., Any])


def per_class(function: Function) -> Function:
    """``functools.cache`` for a function of a class, which mypy does not take to be hashable."""
    return cast(Function, cache(function))


class Iri(str):
    """A link to something that is described elsewhere."""


Record = TypeVar("Record", bound="Resource")
Value = TypeVar("Value")
Number = TypeVar("Number", float, float | None)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def record(*rdf_types: str) -> Callable[[type[Record]], type[Record]]:
    """A decorator for a record of some RDF classes, beside those of the records that it extends.

    All share the methods of ``Resource``. To generate each class's own would slow every start.
    """

    def declare(kind: Any) -> Any:
        inherited = (x for base in kind.__bases__ for x in getattr(base, "rdf_types", ()))
        kind.rdf_types = tuple(dict.fromkeys((*rdf_types, *inherited)))
        kind.__doc__ = kind.__doc__ or kind.__name__  # Or dataclass would work out a signature.
        return dataclass(init=False, repr=False, eq=False, kw_only=True)(kind)

    return declare


@record()
class Resource:
    iri: str

    rdf_types: ClassVar[tuple[str, ...]] = ()
    """All of its classes, so that queries need no reasoner. Its own comes first."""

    if not TYPE_CHECKING:

        def __init__(self, **values: Any) -> None:
            names, defaults, _ = _layout(type(self))
            if (values := defaults | values).keys() != names:
                raise TypeError(f"{type(self).__name__} lacks or has no {values.keys() ^ names}")
            for name in _several_valued(type(self)):
                if len(values[name]) > 1:
                    values[name] = in_order(values[name])
            vars(self).update(values)

        def __setattr__(self, name: str, value: object) -> None:
            raise FrozenInstanceError(name)

    def __eq__(self, other: object) -> bool:
        values = _layout(type(self)).values
        return self is other or (type(other) is type(self) and values(self) == values(other))

    def __hash__(self) -> int:
        return hash(self.iri)

    def __repr__(self) -> str:
        values = (f"{x.name}={getattr(self, x.name)!r}" for x in fields(self))
        return f"{type(self).__name__}({', '.join(values)})"


class _Layout(NamedTuple):
    names: frozenset[str]
    defaults: dict[str, Any]
    values: Callable[[Any], object]


@per_class
def _layout(kind: Any) -> _Layout:
    """Records are immutable throughout, so one default serves all of a class."""
    own = {
        x.name: x.default if x.default_factory is MISSING else x.default_factory()
        for x in fields(kind)
    }
    defaults = {name: x for name, x in own.items() if x is not MISSING}
    return _Layout(frozenset(own), defaults, attrgetter(*own))


class Property(NamedTuple):
    """A field of a record, or a column of a table of findings."""

    field: str
    predicate: str
    types: tuple[Any, ...]
    """What a value may be. A table is ``FindingTable[Row]``."""
    many: bool
    required: bool
    rounded: bool
    figure: Figure | None

    @property
    def is_reference(self) -> bool:
        """Whether its values are records."""
        return isinstance(self.types[0], type) and issubclass(self.types[0], Resource)

    @property
    def row_type(self) -> Any:
        """The class of the rows if its values are tables, and otherwise None."""
        return get_args(self.types[0])[0] if get_origin(self.types[0]) else None


@per_class
def properties(kind: Any) -> dict[str, Property]:
    """The properties of a class of records, by the name of their field."""
    hints, found = get_type_hints(kind, include_extras=True), {}
    for own in fields(kind)[1:]:
        hint, predicate, *marks = get_args(hints[own.name])
        many = get_origin(hint) is tuple
        hint = get_args(hint)[0] if many else hint
        options = (hint,) if isinstance(hint, type) or _is_table(hint) else get_args(hint)
        required = own.default is MISSING and own.default_factory is MISSING
        types = tuple(x for x in options if x is not NoneType)
        figure = next((x for x in marks if isinstance(x, Figure)), None)
        found[own.name] = Property(
            own.name, predicate, types, many, required, ROUNDED in marks, figure
        )
    return found


def _is_table(hint: Any) -> bool:
    return hasattr(get_origin(hint), "__iter__")


@per_class
def _several_valued(kind: Any) -> list[str]:
    return [x.field for x in properties(kind).values() if x.many and not x.row_type]


def in_order(values: Iterable[Value]) -> tuple[Value, ...]:
    """The distinct values of a property: by rank, or else by IRI or text."""
    return tuple(sorted(dict.fromkeys(values), key=_position))


def _position(value: object) -> tuple[float, str]:
    rank = getattr(value, "rank", None)
    return float("inf") if rank is None else rank, getattr(value, "iri", None) or str(value)


def unchecked(kind: type[Record], values: dict[str, Any]) -> Record:
    """A record of values that are complete and in order, which is quicker to make."""
    made = object.__new__(kind)
    object.__setattr__(made, "__dict__", values)
    return made


def class_name(kind: type[Resource]) -> str:
    """A record's own RDF class without its prefix, such as ``RuleFinding``."""
    return kind.rdf_types[0].partition(":")[2]


def record_classes(*roots: type[Resource]) -> list[type[Resource]]:
    """Some classes of records, and all that their fields name."""
    found = list(dict.fromkeys(roots))
    for kind in found:
        for own in properties(kind).values():
            named = own.types if own.is_reference else filter(None, [own.row_type])
            found += [x for x in named if x not in found]
    return found


def rounded(value: Number) -> Number:
    """A number to six digits, so that a report's bytes do not depend on a machine's last bit."""
    return None if value is None else float(f"{value:.6g}")
