"""The fields by which a scoring engine tells, from a row as the table has it, what is true of it.

Each attribute gets a derived field with its value as fourfold reads it, and each item of a rule
one that is ``true`` or ``false``. An item that is unknown is not true.
"""

from collections.abc import Iterable
from math import floor, inf, log10
from xml.etree.ElementTree import Element

from fourfold.grammar.arithmetic import Call, Expression, Operation, Reading, derivation
from fourfold.grammar.arithmetic import name_of_expression as name_of
from fourfold.grammar.formulas import And, Boolean, Bounds, Literal, Not, literals
from fourfold.grammar.moments import moment_digits
from fourfold.grammar.printing import show
from fourfold.grammar.units import DIGITS
from fourfold.inputs.files.cells import NO_LABEL
from fourfold.ontology.exchange.fields import BASKET, is_number
from fourfold.ontology.exchange.markup import add_child
from fourfold.ontology.exchange.rule_files import ColumnReading, RuleFile
from fourfold.runtime.progress import log

_Argument = Element | str | float | bool


class ScoringFields:
    """The data fields and derived fields for the items of a file's rules."""

    def __init__(self, file: RuleFile, items: Iterable[Boolean]) -> None:
        self._file, items = file, list(dict.fromkeys(items))
        self.data, self.derived = Element("DataDictionary"), Element("TransformationDictionary")
        self._used: dict[str, list[tuple[str, ...] | Bounds]] = {}
        for literal in dict.fromkeys(x for item in items for x in literals(item)):
            self._used.setdefault(literal.attribute, []).append(literal.coefficient)
        self._names = {*self._used, *file.columns}
        self._values: dict[str, str] = {}
        for name in self._used:
            self._value(name)
        self._inputs = [x.attrib["name"] for x in self.data]
        self._target = self.free_name("succedent")
        _add_field(self.data, "DataField", self._target, "string")
        self.flags = {x: self._flag(x) for x in items}
        """By item, the name of the field that says whether it is true."""

    def item_text(self, item: Boolean) -> str:
        """An item's value: as arules names it, or else its formula."""
        if isinstance(item, Literal) and isinstance(labels := item.coefficient, tuple):
            name, schema = item.attribute, self._file.schema
            if labels == ("true",) and name in schema and {*schema[name].categories} <= {*BASKET}:
                return name
            if len(labels) == 1:
                return f"{name}={labels[0]}"
        return show(item)

    def free_name(self, name: str) -> str:
        """A name that no field has."""
        while name in self._names:
            name += "'"
        return name

    def add_schema(self, model: Element) -> None:
        schema = add_child(model, "MiningSchema")
        for name in self._inputs:
            add_child(schema, "MiningField", name=name, invalidValueTreatment="asMissing")
        if model.get("functionName") == "classification":
            add_child(schema, "MiningField", name=self._target, usageType="target")

    def _flag(self, item: Boolean) -> str:
        test = _apply("if", self._is(item, True), "true", "false")
        return self._add(self.item_text(item), "string", test)

    def _add(self, name: str, held: str, expression: Element) -> str:
        self._names.add(name := self.free_name(name))
        _add_field(self.derived, "DerivedField", name, held).append(expression)
        return name

    def _value(self, name: str, in_arithmetic: bool = False) -> Element:
        """A reference to an attribute's value, which is missing wherever it is for fourfold."""
        if name not in self._values:
            self._names.add(name)
            held, value = self._read(name, in_arithmetic)
            self._values[name] = self._add(f"{name} as read", held, value)
        return Element("FieldRef", field=self._values[name])

    def _read(self, name: str, in_arithmetic: bool) -> tuple[str, Element]:
        column, cell = self._column(name), Element("FieldRef", field=name)
        arithmetic = derivation(column.formula or name)
        if isinstance(arithmetic, Operation | Call):
            self._values[name] = self._values.get(name, name)  # A formula may refer to itself.
            return "double", self._calculated(arithmetic)
        if arithmetic:
            log.warning("An engine sees one row at a time, so give it the column %r.", name)
        if (in_arithmetic or arithmetic or self._is_numeric(name)) and not self._is_time(name):
            _add_field(self.data, "DataField", name, "double")
            codes = [float(x) for x in column.missing if is_number(x)]
            return "double", _without(cell, codes) if codes else cell
        _add_field(self.data, "DataField", name, "string")
        if self._is_time(name):
            return "double", _if_known(cell, _digits(cell))
        text = _apply("trimBlanks", cell)
        text = text if self._is_cased(name) else _apply("lowercase", text)
        absent = {*NO_LABEL, *(x.lower() for x in column.missing)}
        absent -= {x.lower() for x in self._labels(name)}
        return "string", _if_known(
            cell, _apply("if", _apply("isNotIn", text, *sorted(absent)), text)
        )

    def _calculated(self, part: Expression) -> Element:
        if isinstance(part, Reading):
            return self._value(name_of(part), in_arithmetic=True)
        if isinstance(part, Call):
            argument = self._calculated(part.argument)
            if part.function == "abs":
                return _apply("abs", argument)
            own = Element("FieldRef", field=self._add("argument", "double", argument))
            function, test = (
                ("ln", "greaterThan") if part.function == "log" else ("sqrt", "greaterOrEqual")
            )
            return _if_known(own, _apply("if", _apply(test, own, 0.0), _apply(function, own)))
        if not isinstance(part, Operation):
            return _constant(part)
        left, right = self._calculated(part.left), self._calculated(part.right)
        if part.sign == "/":
            divisor = self._add("divisor", "double", right)
            right = _without(Element("FieldRef", field=divisor), [0.0])
        return _apply("pow" if part.sign == "^" else part.sign, left, right)

    def _is(self, formula: Boolean, wanted: bool) -> Element:
        """Whether a formula is known to be true, or known to be false."""
        if isinstance(formula, Not):
            return self._is(formula.operand, not wanted)
        if not isinstance(formula, Literal):
            connective = "and" if isinstance(formula, And) == wanted else "or"
            return _apply(connective, *(self._is(x, wanted) for x in formula.operands))
        value = self._value(formula.attribute)
        if formula.is_missing:
            return _apply("isMissing" if wanted else "isNotMissing", value)
        test = self._test(formula, value)
        return _apply(
            "if", _apply("isMissing", value), False, test if wanted else _apply("not", test)
        )

    def _test(self, literal: Literal, value: Element) -> Element:
        name, coefficient = literal.attribute, literal.coefficient
        if not isinstance(coefficient, Bounds):
            spelt = float if self._is_numeric(name) else str if self._is_cased(name) else str.lower
            # Labels go in attributes, since pypmml cuts an element's text at signs such as &.
            each = [Element("NormDiscrete", value.attrib, value=str(spelt(x))) for x in coefficient]
            return _apply("isIn", 1.0, *each)
        is_calculated = isinstance(derivation(self._column(name).formula or name), Operation | Call)
        ends = [
            (coefficient.lower, "greaterOrEqual" if coefficient.lower_closed else "greaterThan"),
            (coefficient.upper, "lessOrEqual" if coefficient.upper_closed else "lessThan"),
        ]
        tests = []
        for end, function in (x for x in ends if abs(x[0]) < inf):
            if coefficient.is_time:
                end = moment_digits(end)
            elif is_calculated and end:  # fourfold rounds what it calculates.
                half = 10.0 ** (floor(log10(abs(end))) + 1 - DIGITS) / 2
                end += half if function in ("greaterThan", "lessOrEqual") else -half
            tests.append(_apply(function, value, float(end)))
        return _apply("and", *tests) if len(tests) > 1 else tests[0]

    def _column(self, name: str) -> ColumnReading:
        return self._file.columns.get(name, ColumnReading())

    def _labels(self, name: str) -> set[str]:
        schema = self._file.schema
        named = (y for x in self._used.get(name, ()) if isinstance(x, tuple) for y in x)
        return {*named, *(schema[name].categories if name in schema else ())}

    def _is_numeric(self, name: str) -> bool:
        used, schema = self._used.get(name, ()), self._file.schema
        return (
            self._column(name).numeric
            or (name in schema and schema[name].numeric and schema[name].size > 0)
            or any(isinstance(x, Bounds) for x in used)
        )

    def _is_time(self, name: str) -> bool:
        return any(isinstance(x, Bounds) and x.is_time for x in self._used.get(name, ()))

    def _is_cased(self, name: str) -> bool:
        """Whether some labels differ only in their case, as ``AA`` and ``Aa`` do."""
        labels = self._labels(name)
        return len({x.lower() for x in labels}) < len(labels)


def _add_field(parent: Element, tag: str, name: str, held: str) -> Element:
    kind = "continuous" if held == "double" else "categorical"
    return add_child(parent, tag, name=name, optype=kind, dataType=held)


def _digits(time: Element) -> Element:
    """A time in ISO 8601 as a number such as 20240301120000, since pypmml reads no dates."""
    whole = _apply("concat", time, " 00:00:00".ljust(19, "0"))
    parts = [(1, 4), *((start, 2) for start in range(6, 19, 3))]
    is_iso = _apply("matches", time, r"^\d{4}-\d\d-\d\d(( |T)\d\d:\d\d(:\d\d(\.\d+)?Z?)?)?$")
    return _apply("if", is_iso, _apply("concat", *(_apply("substring", whole, *x) for x in parts)))


def _if_known(field: Element, value: Element) -> Element:
    return _apply("if", _apply("isNotMissing", field), value)


def _without(field: Element, numbers: Iterable[float]) -> Element:
    return _if_known(field, _apply("if", _apply("isNotIn", field, *numbers), field))


def _apply(function: str, *arguments: _Argument) -> Element:
    element = Element("Apply", function=function)
    element.extend([x if isinstance(x, Element) else _constant(x) for x in arguments])
    return element


def _constant(value: str | float | bool) -> Element:
    held = {str: "string", bool: "boolean", int: "integer", float: "double"}[type(value)]
    element = Element("Constant", dataType=held)
    element.text = value if isinstance(value, str) else repr(value).lower()
    return element
