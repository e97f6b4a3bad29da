"""A published report, applied to new data."""

from collections.abc import Iterable
from typing import Any

from fourfold.api.classifier import classified_columns, classify
from fourfold.api.drivers import Expectations, expect
from fourfold.api.explain import apply_rules
from fourfold.api.listing import Listing
from fourfold.api.options import File, LogOptions, TableOptions, given, takes
from fourfold.api.replay import Following, replay
from fourfold.api.warners import WarningChoice, has_signatures
from fourfold.grammar.errors import FourfoldError, quoted_list
from fourfold.grammar.schema import name_key
from fourfold.inputs.files.sheets import Source
from fourfold.kb.sites.validate import read_report
from fourfold.ontology.kinds.causes import explained_columns
from fourfold.ontology.kinds.drivers import modelled_columns
from fourfold.ontology.records import Report
from fourfold.runtime.progress import log
from fourfold.web import fetch
from fourfold.web.harvest.reports import harvest


def only_report(source: File) -> Report:
    """The one report in a report's folder, a site's folder or a Turtle file."""
    found = harvest([source]).whole().reports
    if len(found) != 1:
        names = (x.file.parent.name if x.file else x.iri for x in found)
        raise FourfoldError(
            f"{fetch.public(source)} holds {len(found)} reports. Name one of {quoted_list(names)}."
        )
    return read_report(found[0].turtle)


@takes(WarningChoice, LogOptions, TableOptions)
def predict(
    report: File,
    data: Source,
    *,
    target: str | None = None,
    budget: float | str | None = None,
    every: bool = False,
    **options: Any,
) -> Listing:
    """Replay a report's signatures on a new log, or apply its rules for a target to new rows.

    In a report that has both, a ``target`` that is a column chooses the rules: its classifier if
    it has one for that column, and otherwise its list of causes. Drivers give the column
    ``expected``, alone or beside those. ``options``
    are those of a log, or of a table. One warning of a target is open at a time in each sequence,
    unless ``every`` asks for all predictions. ``budget`` is the most false warnings a day.
    """
    published = only_report(report)
    columns = {name_key(x.attribute.name) for x in published.data_set.profiles}
    names_column = target is not None and name_key(target) in columns
    classified, explained = classified_columns(published), explained_columns(published)
    modelled = modelled_columns(published)
    if (classified or explained or modelled) and (names_column or not has_signatures(published)):
        if budget is not None or every:
            raise FourfoldError("'budget' and 'every' are for the warnings of a log.")
        return _for_rows(published, data, target, options)
    return replay(
        published,
        data,
        WarningChoice.check(given(target=target, budget=budget, every=every)),
        **options,
    )


def _for_rows(report: Report, data: Source, target: str | None, options: Any) -> Listing:
    """By the classifier, or else the list of causes. The drivers add their column to either."""

    def has(columns: Iterable[str], name: str | None = target) -> bool:
        return any(not name or name_key(name) == name_key(x) for x in columns)

    classified, explained = classified_columns(report), explained_columns(report)
    modelled = modelled_columns(report)
    if has(classified) or not (explained or modelled):
        found: Listing = classify(report, data, target=target, **options)
    elif has(explained) or not modelled:
        found = apply_rules(report, data, target, **options)
    else:
        return expect(report, data, target, **options)
    name = target or next(iter(classified or explained))
    if not has(modelled, name):
        return found
    try:
        return Expectations(expect(report, data, name, **options).expected, found)
    except FourfoldError as error:
        log.warning("There is no column 'expected': %s", error)
        return found


@takes(WarningChoice, LogOptions)
def follow(
    report: File,
    text: Iterable[str],
    *,
    target: str | None = None,
    budget: float | str | None = None,
    every: bool = False,
    **options: Any,
) -> Following:
    """Warn by a report's signatures while a CSV log arrives, as lines or in any other pieces."""
    choice = WarningChoice.check(given(target=target, budget=budget, every=every))
    return Following(only_report(report), text, choice, options)
