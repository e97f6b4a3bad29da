"""A site's alignment as its report has it, so that later data can be translated in the same way.

The site's own names and labels are there only as hashes, which later data's own are held against.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.schema import name_key
from fourfold.kb.sites.alignment import Alignment, AlignSettings, label_key
from fourfold.kb.sites.vocabularies import VocabularyTerm
from fourfold.ontology.iris import digest

_Spelling = Callable[[str], str | None]


def alignment_text(alignments: Sequence[Alignment]) -> str | None:
    """Some alignments, which are applied in turn, as JSON."""
    hashed = (
        _respelt(x, lambda y: digest(name_key(y)), lambda y: digest(label_key(y)))
        for x in alignments
        if x
    )
    found = [
        [x.settings.model_dump(exclude_unset=True), list(map(asdict, x.terms))] for x in hashed
    ]
    return json.dumps(found, ensure_ascii=False, sort_keys=True) if found else None


def stated_alignments(text: str | None) -> list[Alignment]:
    """Those in a report, still with their hashes."""
    try:
        return [
            Alignment(AlignSettings.check(keys), tuple(VocabularyTerm(**x) for x in terms))
            for keys, terms in json.loads(text or "[]")
        ]
    except (ValueError, TypeError, RecursionError):
        raise FourfoldError("the report's alignment is malformed.") from None


def in_terms(stated: Alignment, texts: Iterable[str]) -> Alignment:
    """What an alignment from a report says of some names and labels."""
    texts = list(texts)
    names, labels = ({digest(key(x)): x for x in texts} for key in (name_key, label_key))
    return _respelt(stated, names.get, labels.get)


def _respelt(alignment: Alignment, name: _Spelling, label: _Spelling) -> Alignment:
    """An alignment with the site's own terms spelt anew. Those without a spelling are left out."""

    def by_label(mapping: dict[str, str]) -> dict[str, str]:
        return {own: y for x, y in mapping.items() if (own := label(x))}

    columns = {
        own: y.model_copy(update={"categories": by_label(y.categories)} if y.categories else {})
        for x, y in alignment.settings.columns.items()
        if (own := name(x))
    }
    terms = (
        replace(x, own=own, column=x.column and name(x.column))
        for x in alignment.terms
        if (own := label(x.own)) and (not x.column or name(x.column))
    )
    settings = AlignSettings(columns=columns, events=by_label(alignment.settings.events))
    return Alignment(settings, tuple(terms))
