"""PMML documents: the header, fields and tasks that GUHA PMML and standard PMML share."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from math import inf
from xml.etree.ElementTree import Element

from fourfold.grammar.attributes import Attribute, Scale
from fourfold.grammar.errors import FourfoldError, listing, unknown
from fourfold.grammar.formulas import Bounds
from fourfold.grammar.parser import parse_quantifier
from fourfold.grammar.printing import number_text, show
from fourfold.grammar.quantifiers import Kind, Missing, Quantifier
from fourfold.inputs.tables.table import MAX_ROWS
from fourfold.ontology.exchange import guha_pmml, standard_pmml
from fourfold.ontology.exchange.fields import Field, Intervals
from fourfold.ontology.exchange.markup import (
    OURS,
    add,
    extend,
    number,
    ours,
    required,
    tidy,
    to_xml,
    whole,
    within,
)
from fourfold.ontology.exchange.rule_files import Listed, RuleFile, Task
from fourfold.ontology.exchange.thresholds import quantifier_of, read_thresholds, term_of
from fourfold.runtime.progress import log

_CLOSURES = ("openOpen", "openClosed", "closedOpen", "closedClosed")
_MISSING = {"secur": Missing.SECURED, "pessim": Missing.SECURED, "optim": Missing.OPTIMISTIC}


def read_pmml(root: Element, name: str) -> RuleFile:
    """Every association model of a document. ``name`` is for a data set that it does not name."""
    models = list(root.iter("AssociationModel"))
    others = sorted({x.tag for x in root if x.get("functionName")} - {"AssociationModel"})
    if not models:
        held = f" It holds {listing(others)}." if others else ""
        raise FourfoldError(f"this PMML has no AssociationModel, so no rules to convert.{held}")
    if others:
        log.warning("Only association models are converted, so not %s.", listing(others))
    fields = {x.name: x for x in _fields(root)}
    tasks: dict[str, Task] = {}
    sizes = set()
    for i, model in enumerate(models, 1):
        rows, rules = _rules(model, fields)
        with within(model):
            own = ours(model, "name") or "rules"
            own = f"{own}-{i}" if own in tasks else own
            tasks[own] = _task(model, own, rows, rules)
        sizes.add(rows)
    if len(sizes) > 1:
        raise FourfoldError("its models count different numbers of rows. Give each its own file.")
    header = next(root.iterfind("Header"), Element("Header"))
    made_by = next(header.iterfind("Application"), Element("Application"))
    miner = ours(header, "miner") or tidy(f"{made_by.get('name', '')} {made_by.get('version', '')}")
    name = tidy(ours(header, "site")) or name
    return RuleFile.of(
        name, miner or "another tool", sizes.pop(), fields.values(), list(tasks.values())
    )


def _rules(model: Element, fields: dict[str, Field]) -> tuple[int, list[Listed]]:
    is_guha = any(x.tag in ("AssociationRules", "TaskSetting") for x in model)
    with within(model):
        key = "numberOfTransactions"
        given = model.get(key) if is_guha else required(model, key)
        rows = whole(given, key, MAX_ROWS) if given else None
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
    if stated and ours(model, "name") is None and stated != str(len(rules)):
        log.warning("The file announces %s rules, and holds %d.", stated, len(rules))
    return rows, rules


def _task(model: Element, name: str, rows: int, rules: Sequence[Listed]) -> Task:
    tried = ours(model, "candidates") or tidy(model.findtext(".//NumberOfVerifications"))
    candidates = whole(tried, "the number of candidates", 10**300) if tried else None
    treatment = (ours(model, "missing") or tidy(model.findtext(".//FTMissingsType"))).lower()
    missing = next((y for x, y in _MISSING.items() if treatment.startswith(x)), Missing.DELETE)
    quantifier: Quantifier | None
    if (text := ours(model, "quantifier")) is not None:
        quantifier = parse_quantifier(text) if text else None
    else:
        least = {Kind.CONFIDENCE: "minimumConfidence", Kind.SUPPORT: "minimumSupport"}
        standard = [
            (x, term_of(y, model.attrib[x], rows)) for y, x in least.items() if model.get(x)
        ]
        quantifier = quantifier_of([*standard, *read_thresholds(model, rows)], rules)
    title = ours(model, "title") or ""
    return Task(name, title, rules, quantifier, missing, candidates or None)


def _fields(root: Element) -> Iterator[Field]:
    """A derived field replaces a data field of the same name."""
    for element in (*root.iter("DataField"), *root.iter("DerivedField")):
        with within(element):
            yield _field(element)


def _field(element: Element) -> Field:
    field = Field(required(element, "name"), label=tidy(element.get("displayName")))
    field.unit, scales = ours(element, "unit") or "", {x.value: x for x in Scale}
    if scale := ours(element, "scale"):
        if scale not in scales:
            raise unknown("scale", scale, scales)
        field.scale = scales[scale]
    for bin in element.iter("DiscretizeBin"):
        intervals = field.categories.setdefault(required(bin, "binValue"), [])
        intervals += map(read_interval, bin.iter("Interval"))
    for mapping in element.iter("MapValues"):
        for row in mapping.iter("row"):
            # LISp-Miner names the column of the result after the field, but tags it "field".
            cells = {x.tag: tidy(x.text) for x in row}
            if label := cells.get("field") or cells.get(mapping.get("outputColumn", "")):
                field.categories.setdefault(label, [])
    for extension in element.iterfind(".//Extension[@name='Frequency']"):
        if (label := tidy(extension.get("extender"))) and extension.get("value"):
            field.frequencies[label] = whole(extension.attrib["value"], "a frequency", MAX_ROWS)
    return field


def read_interval(interval: Element) -> Bounds:
    if (closure := required(interval, "closure")) not in _CLOSURES:
        raise unknown("closure", closure, _CLOSURES)
    lower = number(interval.get("leftMargin") or "-inf", "leftMargin")
    upper = number(interval.get("rightMargin") or "inf", "rightMargin")
    closed = (
        closure.startswith("closed") and lower > -inf,
        closure.endswith("Closed") or upper == inf,
    )
    return Bounds(lower, upper, *closed)


def write_pmml(file: RuleFile, guha: bool) -> bytes:
    """GUHA PMML extends version 4.0. Standard PMML is written as 4.4."""
    release = "4.0" if guha else "4.4"
    namespace = f"http://www.dmg.org/PMML-{release.replace('.', '_')}"
    root = Element("PMML", xmlns=namespace, version=release)
    header = add(root, "Header", copyright="", description=f"Association rules of {file.name}")
    extend(header, site=file.name, miner=file.miner)
    add(header, "Application", name="fourfold", version=version("fourfold"))
    columns = {x.name: isinstance(x, Intervals) for x in file.schema}
    columns = columns if guha else {"transaction": False, "item": False}
    dictionary = add(root, "DataDictionary", numberOfFields=len(columns))
    for name, numeric in columns.items():
        kind, held = ("continuous", "double") if numeric else ("categorical", "string")
        add(dictionary, "DataField", name=name, optype=kind, dataType=held)
    # A standard model's fields are the transaction and the item, so ours go in an extension.
    derived = add(root, "TransformationDictionary") if guha else Element("Extension")
    for attribute in file.schema:
        _write_field(derived, attribute, file.frequencies.get(attribute.name))
    for task in file.tasks:
        model = add(
            root,
            "AssociationModel",
            modelName=task.title or task.name,
            functionName="associationRules",
            numberOfTransactions=file.rows,
        )
        extend(model, name=task.name, title=task.title or None, quantifier=task.quantifier or "")
        extend(model, missing=task.missing.value, candidates=task.candidates)
        (guha_pmml if guha else standard_pmml).write_model(model, task, file)
    if not guha:
        derived.attrib = {"extender": OURS, "name": "attributes"}
        root.append(derived)
    return to_xml(root)


def _write_field(parent: Element, attribute: Attribute, frequencies: list[int] | None) -> None:
    name, kind = attribute.name, "ordinal" if attribute.graded else "categorical"
    label = attribute.label or None
    field = add(
        parent, "DerivedField", name=name, displayName=label, optype=kind, dataType="string"
    )
    extend(field, scale=attribute.scale.value, unit=attribute.unit or None)

    def frequency(element: Element, i: int) -> None:
        if frequencies:
            category = attribute.categories[i]
            add(element, "Extension", name="Frequency", value=frequencies[i], extender=category)

    if isinstance(attribute, Intervals):
        bins = add(field, "Discretize", field=name)
        for i, bounds in enumerate(attribute.bins):
            frequency(bin := add(bins, "DiscretizeBin", binValue=attribute.categories[i]), i)
            lower, upper = bounds.lower > -inf, bounds.upper < inf
            add(
                bin,
                "Interval",
                closure=_CLOSURES[2 * bounds.lower_closed + (bounds.upper_closed and upper)],
                leftMargin=number_text(bounds.lower) if lower else None,
                rightMargin=number_text(bounds.upper) if upper else None,
            )
        return
    mapping = add(field, "MapValues", outputColumn="field")
    add(mapping, "FieldColumnPair", column="column", field=name)
    table = add(mapping, "InlineTable")
    for i in range(attribute.size):
        frequency(table, i)
    for category in attribute.categories:
        add(row := add(table, "row"), "column", category)
        add(row, "field", category)
