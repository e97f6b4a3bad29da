"""Small PMML documents, written out as other tools write them."""

import polars as pl

import fourfold

FIVE = "".join(f"<row><column>{i}</column><field>{i}</field></row>" for i in range(1, 6))


def guha(rules, fields="", measure="FUI", threshold=0.1):
    """``rules`` are (antecedent, succedent, counts), with cedents such as ``A(1,2) & C(1)``."""
    parts, listed = [], []

    def cedent(text):
        for sign, connective in (("&", "Conjunction"), ("|", "Disjunction")):
            if sign in text:
                refs = "".join(f"<BARef>{cedent(x.strip())}</BARef>" for x in text.split(sign))
                parts.append(f'<DBA id="n{len(parts)}" connective="{connective}">{refs}</DBA>')
                return f"n{len(parts) - 1}"
        name, labels = text.rstrip(")").split("(")
        refs = "".join(f"<CatRef>{x}</CatRef>" for x in labels.split(","))
        parts.append(f'<BBA id="n{len(parts)}"><FieldRef>{name}</FieldRef>{refs}</BBA>')
        return f"n{len(parts) - 1}"

    for x, y, (a, b, c, d) in rules:
        listed.append(
            f'<AssociationRule antecedent="{cedent(x)}" consequent="{cedent(y)}">'
            f'<FourFtTable a="{a}" b="{b}" c="{c}" d="{d}"/></AssociationRule>'
        )
    fields += "".join(
        f'<DerivedField name="{x}"><MapValues><InlineTable>{FIVE}</InlineTable></MapValues>'
        "</DerivedField>"
        for x in "ABC"
    )
    body = "\n".join([*parts, *listed])
    return f"""<PMML xmlns="http://www.dmg.org/PMML-4_0" version="4.0">
<TransformationDictionary>{fields}</TransformationDictionary>
<g:AssociationModel xmlns="" xmlns:g="http://keg.vse.cz/ns/GUHA0.1rev1" numberOfTransactions="1000">
<TaskSetting><InterestMeasureSetting><InterestMeasureThreshold id="1">
<InterestMeasure>{measure}</InterestMeasure><Threshold>{threshold}</Threshold>
</InterestMeasureThreshold></InterestMeasureSetting></TaskSetting>
<AssociationRules>{body}</AssociationRules></g:AssociationModel></PMML>"""


def standard(antecedent, consequent, measures, rows=100, consequent_support=""):
    items = [*antecedent, consequent]
    listed = "".join(f'<Item id="{i}" value="{x}"/>' for i, x in enumerate(items))
    refs = "".join(f'<ItemRef itemRef="{i}"/>' for i in range(len(antecedent)))
    return f"""<PMML xmlns="http://www.dmg.org/PMML-3_2" version="3.2">
<AssociationModel numberOfTransactions="{rows}" minimumSupport="0.01" minimumConfidence="0.1">
{listed}<Itemset id="x">{refs}</Itemset>
<Itemset id="y" {consequent_support}><ItemRef itemRef="{len(antecedent)}"/></Itemset>
<AssociationRule antecedent="x" consequent="y" {measures}/></AssociationModel></PMML>"""


def listed(source, folder, **options):
    """The CSV of a file, or of a document's text."""
    if isinstance(source, str):
        (folder / "in.pmml").write_text(source, encoding="utf-8")
        source = folder / "in.pmml"
    return pl.read_csv(fourfold.convert(source, folder / "listed.csv", **options))


def tables(frame):
    return set(frame.select("antecedent", "succedent", "condition", *"abcd").rows())
