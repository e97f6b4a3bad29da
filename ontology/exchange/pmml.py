"""PMML documents: the header, fields and tasks that GUHA PMML and standard PMML share."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from math import inf
from xml.etree.ElementTree import Element

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.errors import FourfoldError, quoted_list, unknown
from fourfold.grammar.formulas import Bounds
from fourfold.grammar.parser import parse_quantifier
from fourfold.grammar.printing import show
from fourfold.grammar.quantifiers import Kind, Missing, Quantifier
from fourfold.grammar.tokens import number_text
from fourfold.inputs.tables.table import MAX_ROWS
from fourfold.ontology.exchange import guha_pmml, nested_itemsets, standard_pmml
from fourfold.ontology.exchange.fields import Field, IntervalAttribute
from fourfold.ontology.exchange.markup import (
    EXTENDER,
    add_child,
    add_extensions,
    at_element,
    parse_count,
    parse_number,
    read_extension,
    required_attribute,
    tidy_text,
    to_xml,
)
from fourfold.ontology.exchange.rule_files import Listed, RuleFile, Task, conjuncts
from fourfold.ontology.exchange.rule_sets import by_confidence, write_rule_set
from fourfold.ontology.exchange.scoring_fields import ScoringFields
from fourfold.ontology.exchange.thresholds import quantifier_of, read_thresholds, term_of
from fourfold.runtime.progress import log

_CLOSURES = ("openOpen", "openClosed", "closedOpen", "closedClosed")
_SECONDS = "dateTimeSecondsSince[1970]"
_MISSING = {"secur": Missing.SECURED, "pessim": Missing.SECURED, "optim": Missing.OPTIMISTIC}


def read_pmml(root: Element, name: str) -> RuleFile:
    """Every association model of a document. ``name`` is for a data set that it does not name."""
    models = list(root.iter("AssociationModel"))
    others = sorted({x.tag for x in root if x.get("functionName")} - {"AssociationModel"})
    if not models:
        held = f" It holds {quoted_list(others)}." if others else ""
        raise FourfoldError(f"this PMML has no AssociationModel, so no rules to convert.{held}")
    if others and any(x.get("algorithmName") != EXTENDER for x in root if x.tag in others):
        log.warning("Only association models are converted, so not %s.", quoted_list(others))
    fields = {x.name: x for x in _fields(root)}
    tasks: dict[str, Task] = {}
    sizes = set()
    for i, model in enumerate(models, 1):
        rows, rules = _rules(model, fields)
        with at_element(model):
            own = read_extension(model, "name") or "rules"
            own = f"{own}-{i}" if own in tasks else own
            tasks[own] = _task(model, own, rows, rules)
        sizes.add(rows)
    if len(sizes) > 1:
        raise FourfoldError("its models count different numbers of rows. Give each its own file.")
    header = next(root.iterfind("Header"), Element("Header"))
    made_by = next(header.iterfind("Application"), Element("Application"))
    miner = read_extension(header, "miner") or tidy_text(
        f"{made_by.get('name', '')} {made_by.get('version', '')}"
    )
    name = tidy_text(read_extension(header, "site")) or name
    return RuleFile.of(
        name, miner or "another tool", sizes.pop(), fields.values(), list(tasks.values())
    )


def _rules(model: Element, fields: dict[str, Field]) -> tuple[int, list[Listed]]:
    if nested_itemsets.is_nested(model):
        nested_itemsets.modernize(model)
    is_guha = any(x.tag in ("AssociationRules", "TaskSetting") for x in model)
    with at_element(model):
        key = "numberOfTransactions"
        given = model.get(key) if is_guha else required_attribute(model, key)
        rows = parse_count(given, key, MAX_ROWS) if given else None
    if is_guha:
        rules = guha_pmml.read_rules(model)
    else:
        rules = standard_pmml.read_rules(model, rows or 0, fields)
    largest = max(rules, key=lambda x: sum(filter(None, x.cells)), default=None)
    counted = sum(filter(None, largest.cells)) if largest else 0
    if rows is None:
        rows = max([counted, *(sum(x.frequencies.values()) for x in fields.values())])
    if largest and counted > min(rows, MAX_ROWS):
        raise FourfoldError(
            f"{show(largest.rule)} counts {counted:,} rows, more than the "
            f"{min(rows, MAX_ROWS):,} that the data can have."
        )
    stated = model.get("numberOfRules", "").strip()
    if stated and read_extension(model, "name") is None and stated != str(len(rules)):
        log.warning("The file announces %s rules, and holds %d.", stated, len(rules))
    return rows, rules


def _task(model: Element, name: str, rows: int, rules: Sequence[Listed]) -> Task:
    tried = read_extension(model, "candidates") or tidy_text(
        model.findtext(".//NumberOfVerifications")
    )
    candidates = parse_count(tried, "the number of candidates", 10**300) if tried else None
    treatment = (
        read_extension(model, "missing") or tidy_text(model.findtext(".//FTMissingsType"))
    ).lower()
    missing = next((y for x, y in _MISSING.items() if treatment.startswith(x)), Missing.DELETE)
    quantifier: Quantifier | None
    if (text := read_extension(model, "quantifier")) is not None:
        quantifier = parse_quantifier(text) if text else None
    else:
        least = {Kind.CONFIDENCE: "minimumConfidence", Kind.SUPPORT: "minimumSupport"}
        standard = [
            (x, term_of(y, model.attrib[x], rows)) for y, x in least.items() if model.get(x)
        ]
        quantifier = quantifier_of([*standard, *read_thresholds(model, rows)], rules)
    title = read_extension(model, "title") or ""
    return Task(name, title, rules, quantifier, missing, candidates or None)


def _fields(root: Element) -> Iterator[Field]:
    """The data fields, then the derived ones, which replace those of the same name."""
    for element in (*root.iter("DataField"), *root.iter("DerivedField")):
        with at_element(element):
            yield _field(element)


def _field(element: Element) -> Field:
    if not element.get("name") and (source := element.find("Discretize")) is not None:
        element.set("name", source.get("field", ""))  # Before version 4.0 it needed none.
    field = Field(required_attribute(element, "name"), label=tidy_text(element.get("displayName")))
    field.is_time = read_extension(element, "bounds") == _SECONDS
    field.unit, scales = read_extension(element, "unit") or "", {x.value: x for x in Scale}
    if scale := read_extension(element, "scale"):
        if scale not in scales:
            raise unknown("scale", scale, scales)
        field.scale = scales[scale]
    for bin in element.iter("DiscretizeBin"):
        intervals = field.categories.setdefault(required_attribute(bin, "binValue"), [])
        intervals += map(read_interval, bin.iter("Interval"))
    for mapping in element.iter("MapValues"):
        for row in mapping.iter("row"):
            # LISp-Miner names the column of the result after the field, but tags it "field".
            cells = {x.tag: tidy_text(x.text) for x in row}
            if label := cells.get("field") or cells.get(mapping.get("outputColumn", "")):
                field.categories.setdefault(label, [])
    for extension in element.iterfind(".//Extension[@name='Frequency']"):
        if (label := tidy_text(extension.get("extender"))) and extension.get("value"):
            field.frequencies[label] = parse_count(
                extension.attrib["value"], "a frequency", MAX_ROWS
            )
    return field


def read_interval(interval: Element) -> Bounds:
    if (closure := required_attribute(interval, "closure")) not in _CLOSURES:
        raise unknown("closure", closure, _CLOSURES)
    lower = parse_number(interval.get("leftMargin") or "-inf", "leftMargin")
    upper = parse_number(interval.get("rightMargin") or "inf", "rightMargin")
    closed = (
        closure.startswith("closed") and lower > -inf,
        closure.endswith("Closed") or upper == inf,
    )
    return Bounds(lower, upper, *closed)


def write_pmml(file: RuleFile, guha: bool) -> bytes:
    """A file's rules as GUHA PMML, which extends version 4.0, or as standard PMML 4.4."""
    release = "4.0" if guha else "4.4"
    namespace = f"http://www.dmg.org/PMML-{release.replace('.', '_')}"
    root = Element("PMML", xmlns=namespace, version=release)
    header = add_child(
        root, "Header", copyright="", description=f"Association rules of {file.name}"
    )
    add_extensions(header, site=file.name, miner=file.miner)
    add_child(header, "Application", name="fourfold", version=version("fourfold"))
    (_write_guha if guha else _write_standard)(root, file)
    return to_xml(root)


def _write_guha(root: Element, file: RuleFile) -> None:
    dictionary = add_child(root, "DataDictionary", numberOfFields=len(file.schema))
    for x in file.schema:
        numeric = ("continuous", _SECONDS if x.is_time else "double")
        kind, held = numeric if isinstance(x, IntervalAttribute) else ("categorical", "string")
        add_child(dictionary, "DataField", name=x.name, optype=kind, dataType=held)
    _write_fields(add_child(root, "TransformationDictionary"), file)
    for task in file.tasks:
        guha_pmml.write_model(_add_model(root, task, file, task.title or task.name), task, file)


def _write_standard(root: Element, file: RuleFile) -> None:
    """Rule sets come first, since an engine scores the first model. Miners read the others."""
    lists = [*file.causes, *map(by_confidence, file.tasks)]
    items = [y for own in file.causes for x in own.decisions for y in conjuncts(x.where)]
    items += (x for task in file.tasks for x in standard_pmml.items_of(task))
    fields = ScoringFields(file, items)
    root.extend([fields.data, fields.derived])
    for own in lists:
        write_rule_set(root, own, fields)
    for task in file.tasks:
        model = _add_model(root, task, file, f"{task.name} (associations)")
        standard_pmml.write_model(model, task, file.rows, fields)
    _write_fields(add_child(root, "Extension", extender=EXTENDER, name="attributes"), file)
    if len(lists) > 1:
        first, others = lists[0].name, quoted_list(x.name for x in lists[1:])
        log.warning("An engine scores %r. For %s, name it with --question.", first, others)


def _add_model(root: Element, task: Task, file: RuleFile, name: str) -> Element:
    model = add_child(
        root,
        "AssociationModel",
        modelName=name,
        functionName="associationRules",
        numberOfTransactions=file.rows,
    )
    add_extensions(
        model, name=task.name, title=task.title or None, quantifier=task.quantifier or ""
    )
    add_extensions(model, missing=task.missing.value, candidates=task.candidates)
    return model


def _write_fields(parent: Element, file: RuleFile) -> None:
    for attribute in file.schema:
        _write_field(parent, attribute, file.frequencies.get(attribute.name))


def _write_field(parent: Element, attribute: Attribute, frequencies: list[int] | None) -> None:
    name, kind = attribute.name, "ordinal" if attribute.graded else "categorical"
    label = attribute.label or None
    field = add_child(
        parent, "DerivedField", name=name, displayName=label, optype=kind, dataType="string"
    )
    add_extensions(field, scale=attribute.scale.value, unit=attribute.unit or None)
    add_extensions(field, bounds=_SECONDS if attribute.is_time else None)

    def frequency(element: Element, i: int) -> None:
        if frequencies:
            category = attribute.categories[i]
            add_child(
                element, "Extension", name="Frequency", value=frequencies[i], extender=category
            )

    if isinstance(attribute, IntervalAttribute):
        bins = add_child(field, "Discretize", field=name)
        for i, bounds in enumerate(attribute.bins):
            frequency(bin := add_child(bins, "DiscretizeBin", binValue=attribute.categories[i]), i)
            lower, upper = bounds.lower > -inf, bounds.upper < inf
            add_child(
                bin,
                "Interval",
                closure=_CLOSURES[2 * bounds.lower_closed + (bounds.upper_closed and upper)],
                leftMargin=number_text(bounds.lower) if lower else None,
                rightMargin=number_text(bounds.upper) if upper else None,
            )
        return
    mapping = add_child(field, "MapValues", outputColumn="field")
    add_child(mapping, "FieldColumnPair", column="column", field=name)
    table = add_child(mapping, "InlineTable")
    for i in range(attribute.size):
        frequency(table, i)
    for category in attribute.categories:
        add_child(row := add_child(table, "row"), "column", category)
        add_child(row, "field", category)
