"""The ready questions of the query page. ``{{name}}`` is a blank that the reader fills in.

Oxigraph has no statistics to plan by, so a small change can make a query ten times as slow: see
benchmarks/sparql.py. Sites may word a pattern differently, and ``MIN`` picks one wording.
Questions across the sites ask the global report's comparisons, so that they agree with its page.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

from pyoxigraph import Literal

from fourfold.grammar.judgements import Status
from fourfold.kb.sites.beliefs import beliefs_of
from fourfold.kb.sites.track_records import track_records_of
from fourfold.ontology.kinds.follow_ups import follow_ups
from fourfold.ontology.kinds.items import ExceptionFinding, ItemFinding
from fourfold.ontology.kinds.rules import RuleFinding
from fourfold.ontology.records import Report
from fourfold.ontology.resources import class_name


@dataclass(frozen=True)
class ReadyQuestion:
    name: str
    words: str
    sparql: str


@dataclass(frozen=True)
class Blank:
    """Without choices, it takes a number or a text, like its default."""

    label: str
    default: str | int
    choices: tuple[tuple[str, str, str], ...] | None = None
    """Each as it is in a link, in words and in SPARQL."""


QUESTIONS = (
    ReadyQuestion(
        "common",
        "Which {{kind}} hold at {{sites}} or more sites?",
        """SELECT (MIN(?words) AS ?statement) ?question ?sites ?of ?pattern WHERE {
  ?line ff:sitesHolding ?sites FILTER (?sites >= {{sites}})
  ?line ff:sitesCounted ?of ; ff:comparedPattern ?pattern .
  ?asked ff:comparison ?line ; rdfs:label ?question ; ff:askedAs ?criteria .
  FILTER (!CONTAINS(?criteria, "below_average"))  # These say the opposite.
  ?pattern a {{kind}} ; rdfs:label ?words .
} GROUP BY ?line ?question ?sites ?of ?pattern ORDER BY DESC(?sites) ?question ?statement ?line""",
    ),
    ReadyQuestion(
        "new",
        "Which new rules are about {{attribute}}?",
        """SELECT (MIN(?words) AS ?rule) ?question ?holds_at ?of ?odds_ratio ?pattern WHERE {
  ?attribute ff:name {{attribute}} .
  ?pattern ff:about ?attribute .
  ?line ff:comparedPattern ?pattern ; ff:pooledStatus ff:New .
  ?line ff:sitesHolding ?holds_at ; ff:sitesCounted ?of .
  ?asked ff:comparison ?line ; rdfs:label ?question .
  ?pattern a ff:Rule ; rdfs:label ?words .
  OPTIONAL { ?line ff:oddsRatio ?odds_ratio }
} GROUP BY ?line ?question ?holds_at ?of ?odds_ratio ?pattern
ORDER BY DESC(?holds_at) DESC(?odds_ratio) ?line""",
    ),
    ReadyQuestion(
        "drivers",
        "What drives each outcome at each site, and by how much?",
        """SELECT ?site (MIN(?words) AS ?driver) ?share ?shape ?finding WHERE {
  ?finding ff:evidence ff:Confirmed ; ff:shareOfVariance ?share ; ff:shape ?shape .
  ?finding ff:pattern ?pattern ; ff:dataSet ?data .
  ?pattern rdfs:label ?words .
  ?data rdfs:label ?site .
} GROUP BY ?finding ?site ?share ?shape ORDER BY ?site DESC(?share) ?finding""",
    ),
    ReadyQuestion(
        "class",
        "Which findings are about any {{class}}?",
        """SELECT ?site ?question (MIN(?words) AS ?statement) ?class ?finding WHERE {
  { SELECT ?finding ?data (MIN(?name) AS ?class) WHERE {
    { SELECT DISTINCT ?data ?link ?name WHERE {
      ?wider a ff:TagClass ; skos:prefLabel ?kind FILTER CONTAINS(LCASE(?kind), LCASE({{class}}))
      ?own ff:widerClass* ?wider ; skos:prefLabel ?name .
      ?tag ff:tagClass ?own ; ff:readAs? ?link .  # The tag itself, and its attribute.
      ?data ff:tag ?tag .
    } }
    { SELECT DISTINCT ?finding ?data ?link WHERE {
      ?finding ff:dataSet ?data ; (ff:instance/ff:onTag)|(ff:pattern/ff:about) ?link
    } }
  } GROUP BY ?finding ?data }
  { SELECT * WHERE {
    ?asked ff:finding ?finding ; rdfs:label ?question ; ff:rank ?order .
    ?finding ff:rank ?rank ; ff:pattern/rdfs:label ?words ; ff:dataSet/rdfs:label ?site .
  } }
} GROUP BY ?finding ?site ?question ?class ?order ?rank ORDER BY ?site ?order ?rank ?finding""",
    ),
    ReadyQuestion(
        "asset",
        "Which findings are about {{asset}}, or a part of it?",
        """SELECT ?site ?question (COALESCE(?tags, MIN(?words)) AS ?statement)
  ?verdict ?exception ?finding WHERE {
  { SELECT ?finding ?tags ?grade ?exception WHERE {  # Its instances of items on classes.
    ?asset a ff:Asset ; skos:prefLabel {{asset}} .
    ?instance ff:atAsset/ff:partOf* ?asset ; ff:inTags ?tags ; ff:instanceVerdict ?grade .
    ?finding ff:instance ?instance .
    OPTIONAL { ?instance ff:isException ?exception }
  } } UNION { SELECT DISTINCT ?finding WHERE {  # Tags that only it has, and its deviations.
    { SELECT ?data ?attribute ?whole (COUNT(DISTINCT ?part) AS ?own) WHERE {
      ?asset a ff:Asset ; skos:prefLabel {{asset}} .
      ?part ff:partOf* ?asset ; ff:partOf*/skos:prefLabel ?whole .
      ?tag ff:onAsset ?part ; ff:readAs ?attribute .
      ?data ff:tag ?tag .
    } GROUP BY ?data ?attribute ?whole }
    { SELECT ?data ?attribute (COUNT(DISTINCT ?part) AS ?all) WHERE {
      ?data ff:tag ?tag . ?tag ff:readAs ?attribute ; ff:onAsset ?part .
    } GROUP BY ?data ?attribute }
    { SELECT DISTINCT ?finding ?data ?attribute ?machine WHERE {
      ?finding ff:dataSet ?data ; ff:pattern ?pattern . ?pattern ff:about ?attribute .
      OPTIONAL { ?pattern ff:atMachine ?machine }
      FILTER NOT EXISTS { ?finding ff:instance ?any }
    } }
    FILTER (?own = ?all || ?machine = ?whole)
  } } UNION { SELECT DISTINCT ?finding WHERE {  # The formulas that name it.
    ?literal ff:category {{asset}} .
    ?finding ff:pattern/(ff:antecedent|ff:succedent|ff:condition)/ff:operand* ?literal .
  } }
  { SELECT DISTINCT * WHERE {
    ?asked ff:finding ?finding ; rdfs:label ?question ; ff:rank ?order .
    ?finding ff:rank ?rank ; ff:pattern/rdfs:label ?words ; ff:dataSet/rdfs:label ?site .
  } }
  BIND (LCASE(REPLACE(STRAFTER(STR(?grade), "#"), "(.)([A-Z])", "$1 $2")) AS ?verdict)
} GROUP BY ?finding ?site ?question ?tags ?verdict ?exception ?order ?rank
ORDER BY ?site (!BOUND(?exception)) ?order ?rank ?statement""",
    ),
    ReadyQuestion(
        "contradicted",
        "Where does the data contradict the experts?",
        """SELECT (MIN(?words) AS ?expected) ?site ?finding WHERE {
  ?finding ff:verdict ?verdict ; ff:pattern ?item ; ff:dataSet ?data .
  FILTER (?verdict = ff:Contradicted || EXISTS { ?finding ff:instance/ff:isException true }
    || ?verdict = ff:False && EXISTS { ?item a ?kind FILTER (?kind IN (ff:Rule, ff:Law)) })
  ?item rdfs:label ?words .
  ?data rdfs:label ?site .
} GROUP BY ?finding ?site ORDER BY ?expected ?site ?finding""",
    ),
    ReadyQuestion(
        "contradicted-in",
        "Which beliefs were contradicted anywhere in {{year}}?",
        """SELECT (MIN(?words) AS ?belief) (MIN(?name) AS ?source)
  ?site ?edition ?period ?evidence ?pattern
WHERE {
  { ?trial ff:contradicts true ; ff:year {{year}} ; ff:rank ?edition .
    ?track ff:trial ?trial ; ff:tracks ?pattern .
    ?report ff:trackRecord ?track ; prov:wasDerivedFrom ?data .
    OPTIONAL { ?track ff:source ?name } OPTIONAL { ?trial rdfs:comment ?evidence }
    OPTIONAL { ?trial dcterms:temporal/rdfs:label ?period }
  } UNION {  # A report that is no edition has only its own verdicts.
    ?finding ff:verdict ?verdict ; ff:pattern ?pattern ; ff:dataSet ?data .
    FILTER (?verdict = ff:Contradicted || EXISTS { ?finding ff:instance/ff:isException true }
      || ?verdict = ff:False && EXISTS { ?pattern a ?kind FILTER (?kind IN (ff:Rule, ff:Law)) })
    ?report prov:wasDerivedFrom ?data ; dcterms:issued ?issued FILTER (YEAR(?issued) = {{year}})
    FILTER NOT EXISTS { ?report ff:trackRecord ?any }
    OPTIONAL { ?finding ff:source ?name }
  }
  OPTIONAL { ?pattern rdfs:label ?words } OPTIONAL { ?data rdfs:label ?site }
} GROUP BY ?pattern ?site ?edition ?period ?evidence ORDER BY ?belief ?site ?edition ?pattern""",
    ),
    ReadyQuestion(
        "source",
        "Where do the beliefs of {{source}} hold?",
        """SELECT (MIN(?words) AS ?belief) ?site ?verdict ?pooled_verdict ?finding WHERE {
  { SELECT DISTINCT ?pattern WHERE {
    { ?agent rdfs:label {{source}} . ?stated prov:wasAttributedTo ?agent ; ff:states ?pattern .
      FILTER NOT EXISTS { ?stated prov:wasInvalidatedBy ?retraction } }
    UNION { ?own ff:source {{source}} ; a ff:ItemFinding ; ff:pattern ?pattern }
  } }
  ?finding ff:pattern ?pattern ; ff:verdict ?grade ; ff:dataSet ?data .
  ?pattern rdfs:label ?words .
  ?data rdfs:label ?site .
  OPTIONAL {
    ?track ff:tracks ?pattern ; ff:pooledEvidence/ff:pooledVerdict ?pooled .
    ?report ff:trackRecord ?track ; prov:wasDerivedFrom ?data
  }
  BIND (LCASE(REPLACE(STRAFTER(STR(?grade), "#"), "(.)([A-Z])", "$1 $2")) AS ?verdict)
  BIND (LCASE(REPLACE(STRAFTER(STR(?pooled), "#"), "(.)([A-Z])", "$1 $2")) AS ?pooled_verdict)
} GROUP BY ?finding ?site ?verdict ?pooled_verdict ORDER BY ?belief ?site ?finding""",
    ),
    ReadyQuestion(
        "retracted",
        "Which beliefs were retracted or overruled, and why?",
        """SELECT ?belief ?source ?site ?fate ?by ?reason WHERE {
  { ?stated prov:wasInvalidatedBy ?end BIND ("retracted" AS ?fate) } UNION
  { ?stated ff:overruledBy ?end BIND ("overruled" AS ?fate) }
  ?stated rdfs:label ?belief .
  ?report ff:belief ?stated ; prov:wasDerivedFrom/rdfs:label ?site .
  OPTIONAL { ?stated prov:wasAttributedTo/rdfs:label ?source }
  OPTIONAL { ?end (prov:wasAssociatedWith|prov:wasAttributedTo)/rdfs:label ?by }
  OPTIONAL { ?end skos:note ?reason }
} ORDER BY ?belief ?site ?stated""",
    ),
    ReadyQuestion(
        "open",
        "Which of the experts’ beliefs does the data leave open?",
        """SELECT (MIN(?words) AS ?expected) ?verdict ?tau_low ?tau_high ?site ?finding WHERE {
  VALUES (?grade ?verdict) {
    (ff:Consistent "consistent") (ff:Inconsistent "inconsistent") (ff:NoEvidence "no evidence")
  }
  ?finding ff:verdict ?grade ; ff:pattern ?item ; ff:dataSet ?data .
  ?item rdfs:label ?words .
  ?data rdfs:label ?site .
  OPTIONAL { ?finding ff:tauLow ?tau_low ; ff:tauHigh ?tau_high }
} GROUP BY ?finding ?verdict ?tau_low ?tau_high ?site
ORDER BY ?verdict ?expected ?site ?finding""",
    ),
    ReadyQuestion(
        "exceptions",
        "In which groups does a known link turn round?",
        """SELECT (MIN(?link) AS ?expected) (MIN(?words) AS ?except_where) ?site ?finding WHERE {
  ?finding ff:exceptionTo ?item ; ff:rank ?rank ; ff:pattern ?rule ; ff:dataSet ?data .
  ?rule ff:condition ?condition .
  ?condition rdfs:label ?words .
  ?item rdfs:label ?link .
  ?data rdfs:label ?site .
} GROUP BY ?finding ?site ?rank ORDER BY ?expected ?site ?rank ?finding""",
    ),
    ReadyQuestion(
        "feature",
        "What are the top {{top}} findings at sites marked {{feature}}?",
        """SELECT ?site ?question ?rank (MIN(?words) AS ?statement) ?finding WHERE {
  VALUES ?rank { {{top}} }
  ?finding ff:rank ?rank ; ff:dataSet ?data ; ff:pattern ?pattern .
  ?data ff:feature {{feature}} ; rdfs:label ?site .
  ?asked ff:finding ?finding ; rdfs:label ?question .
  ?pattern rdfs:label ?words .
} GROUP BY ?finding ?site ?question ?rank ORDER BY ?site ?question ?rank ?finding""",
    ),
    ReadyQuestion(
        "local",
        "What holds at one site only, and fails elsewhere?",
        """SELECT (MIN(?words) AS ?statement) ?question ?site ?fails_at ?pattern WHERE {
  ?line ff:sitesHolding 1 ; ff:spread ?spread ; ff:sitesCounted ?of ; ff:comparedPattern ?pattern .
  ?asked ff:comparison ?line ; rdfs:label ?question ; ff:askedAs ?criteria .
  FILTER (!CONTAINS(?criteria, "below_average"))  # These say the opposite.
  ?line ff:compares ?finding .
  ?finding ff:outcome ff:Holds ; ff:dataSet ?data .
  ?data rdfs:label ?site .
  ?pattern rdfs:label ?words .
  BIND (?of - 1 AS ?fails_at)
} GROUP BY ?line ?question ?site ?fails_at ?pattern
ORDER BY DESC(?fails_at) ?site ?statement ?line""",
    ),
    ReadyQuestion(
        "changed",
        "What has changed since the last edition?",
        """SELECT ?site ?change (MIN(?words) AS ?statement) ?before ?headline ?finding WHERE {
  VALUES (?since ?change) {
    (ff:Reversed "reversed") (ff:Gone "gone") (ff:Appeared "new")
    (ff:Weaker "weaker") (ff:Stronger "stronger")
  }
  ?finding ff:sinceLast ?since ; ff:pattern ?pattern ; ff:dataSet ?data .
  ?pattern rdfs:label ?words .
  ?data rdfs:label ?site .
  OPTIONAL { ?finding ff:evidenceBefore ?before } OPTIONAL { ?finding ff:changeRank ?headline }
} GROUP BY ?finding ?site ?change ?before ?headline
ORDER BY ?site (!BOUND(?headline)) ?headline ?change ?finding""",
    ),
    ReadyQuestion(
        "weakening",
        "What has been weakening, and since when?",
        """SELECT ?site (MIN(?words) AS ?statement) ?edition ?period ?history ?finding WHERE {
  ?finding ff:weakerSince ?edition ; ff:history ?history ; ff:pattern ?pattern ; ff:dataSet ?data .
  ?pattern rdfs:label ?words .
  ?data rdfs:label ?site .
  ?report prov:wasDerivedFrom ?data .
  OPTIONAL { ?report ff:earlierEdition [ ff:rank ?edition ; rdfs:label ?then ] }
  OPTIONAL { ?report dcterms:temporal/rdfs:label ?now }
  BIND (COALESCE(?then, ?now) AS ?period)
} GROUP BY ?finding ?site ?edition ?period ?history ORDER BY ?site ?edition ?finding""",
    ),
    ReadyQuestion(
        "follow-ups",
        "How do the follow-ups stand?",
        """SELECT ?site (MIN(?words) AS ?marked) ?reason ?outcome ?confidence ?finding WHERE {
  ?finding a ff:FollowUp ; ff:pattern ?pattern ; ff:dataSet ?data ; rdfs:comment ?reason .
  ?finding ff:outcome ?result .
  ?pattern rdfs:label ?words .
  ?data rdfs:label ?site .
  OPTIONAL { ?finding ff:confidence ?confidence }
  BIND (LCASE(REPLACE(STRAFTER(STR(?result), "#"), "(.)([A-Z])", "$1 $2")) AS ?outcome)
} GROUP BY ?finding ?site ?reason ?outcome ?confidence ORDER BY ?site ?finding""",
    ),
    ReadyQuestion(
        "search",
        "Which patterns mention {{text}}?",
        """SELECT (MIN(?words) AS ?statement) ?pattern WHERE {
  ?pattern a ff:Pattern ; rdfs:label ?words .
  FILTER CONTAINS(LCASE(?words), LCASE({{text}}))
  FILTER EXISTS { ?finding ff:pattern ?pattern }
} GROUP BY ?pattern ORDER BY STRLEN(?statement) ?statement ?pattern""",
    ),
    ReadyQuestion(
        "sites",
        "Which sites are there?",
        """SELECT ?site ?size ?unit (SUM(?count) AS ?found) ?issued ?report WHERE {
  ?report a ff:Report ; dcterms:issued ?issued ; prov:wasDerivedFrom ?data .
  ?data rdfs:label ?site ; ff:rows ?size ; ff:noun ?unit .
  { ?report ff:question/ff:found ?count } UNION { ?report a ff:Report BIND (0 AS ?count) }
} GROUP BY ?report ?site ?size ?unit ?issued ORDER BY ?site ?report""",
    ),
)

EVIDENCE = """\
SELECT (MIN(?words) AS ?statement) ?site ?question ?outcome ?a ?b ?c ?d ?hits ?trials ?finding
WHERE {
  ?finding ff:pattern {{pattern}} ; ff:dataSet ?data .
  {{pattern}} rdfs:label ?words .
  ?data rdfs:label ?site .
  ?asked ff:finding ?finding ; rdfs:label ?question .
  OPTIONAL { ?finding ff:verdict ?judged }
  OPTIONAL { ?finding ff:outcome ?judged }
  OPTIONAL { ?finding ff:a ?a } OPTIONAL { ?finding ff:b ?b }
  OPTIONAL { ?finding ff:c ?c } OPTIONAL { ?finding ff:d ?d }
  OPTIONAL { ?finding ff:hits|ff:episodeHits ?hits }
  OPTIONAL { ?finding ff:predictions|ff:episodeTrials ?trials }
  BIND (LCASE(REPLACE(STRAFTER(STR(?judged), "#"), "(.)([A-Z])", "$1 $2")) AS ?outcome)
} GROUP BY ?finding ?site ?question ?outcome ?a ?b ?c ?d ?hits ?trials
ORDER BY ?question ?site ?finding"""
"""What each site says of one pattern. A pattern in a result links to this."""


def ready(reports: Collection[Report]) -> tuple[list[ReadyQuestion], dict[str, Blank]]:
    """The questions that these reports can answer, and their blanks."""
    tables = [
        x
        for report in reports
        for answer in report.answers
        if answer.is_compared
        for x in answer.tables
        if len(x)
    ]
    counted = [x for x in tables if x.row_type is not ItemFinding]
    classes = Counter(type(pattern) for x in counted for pattern in x.values("pattern"))
    kinds = Counter({class_name(kind): count for kind, count in classes.items()})
    rules = (x for x in tables if x.row_type is RuleFinding)
    columns = (zip(*map(x.values, ("pattern", "status")), strict=True) for x in rules)
    judged = [pattern for own in columns for pattern, status in own if status is Status.NEW]
    counts = Counter(attribute.name for x in judged for attribute in x.about)
    labels = {y.attribute.name: y.attribute.label for x in reports for y in x.data_set.profiles}
    labels |= {attribute.name: attribute.label for x in judged for attribute in x.about}
    features = Counter(x for report in reports for x in report.data_set.features)
    beliefs = [x for report in reports for x in beliefs_of(report)]
    sources = Counter(x.source.label for x in beliefs if x.source and not x.retraction)
    years = {z.year for x in reports for y in track_records_of(x) for z in y.trials}
    tag_classes = Counter(y for x in reports for y in _last_words(x))
    assets = Counter(y.name for x in reports for y in x.data_set.assets)
    blanks = {
        "class": Blank("Class of tag", max(tag_classes, key=tag_classes.__getitem__, default="")),
        "asset": _choice("Asset", assets, {x: x for x in assets}),
        "year": Blank("Year", max(years, default=0)),
        "source": _choice("Source", sources, {x: x for x in sources}),
        "kind": _choice("Kind of pattern", kinds, {x: _plural(x) for x in kinds}, "ff:{}".format),
        "sites": Blank("Number of sites", min(3, len(reports))),
        "attribute": _choice("Attribute", counts, labels),
        "top": Blank("Findings for each question", "3", tuple(map(_top, (1, 3, 10, 30)))),
        "feature": _choice("Feature", features, {x: x for x in features}),
        "text": Blank("Words", ""),
    }
    types = {x.row_type for x in tables}
    applies = {
        "common": kinds,
        "new": counts,
        "class": tag_classes,
        "asset": assets,
        "contradicted": ItemFinding in types,
        "contradicted-in": years,
        "source": sources,
        "retracted": not all(x.is_in_force for x in beliefs),
        "open": ItemFinding in types,
        "exceptions": ExceptionFinding in types,
        "feature": features,
        **dict.fromkeys(["changed", "weakening"], any(x.revises for x in reports)),
        "follow-ups": any(map(follow_ups, reports)),
        "local": kinds and len(reports) > 1,
    }
    return [x for x in QUESTIONS if applies.get(x.name, True)], blanks


def _last_words(report: Report) -> list[str]:
    """That of each class of tags, such as the "temperature" in "bearing temperature"."""
    return [
        y for x in report.data_set.tag_classes for y in re.findall(r"[^\W_]+", x.name.lower())[-1:]
    ]


def _choice(
    label: str, counts: Counter[str], words: dict[str, str], term: Callable[[str], object] = Literal
) -> Blank:
    """The commonest is chosen at first."""
    values = sorted(words, key=lambda x: (words[x].casefold(), x))
    choices = tuple((x, words[x], str(term(x))) for x in values)
    return Blank(label, min(counts, key=lambda x: (-counts[x], x), default=""), choices)


def _top(count: int) -> tuple[str, str, str]:
    """The ranks are listed, as they are then looked up and not searched for."""
    return str(count), str(count), " ".join(map(str, range(1, count + 1)))


def _plural(kind: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", " ", kind).lower() + "s"
