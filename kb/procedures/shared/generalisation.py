"""An item on some tags, widened to their classes where the data bears that out."""

from typing import cast

from fourfold.grammar.errors import FourfoldError
from fourfold.grammar.formulas import Decision, Formula, Item
from fourfold.grammar.judgements import Check
from fourfold.grammar.renaming import names_used, with_other_names
from fourfold.kb.knowledge.instances import ClassItem
from fourfold.kb.procedures.site import Site


def generalised(formula: Formula, site: Site) -> ClassItem | None:
    """The item on its tags' narrowest classes, if it says more and holds for most of that.

    Like machines are taken together here, as they were where the item was found.
    """
    model, names = site.assets.model, {}
    for name in names_used(formula) if model.tags and not isinstance(formula, Decision) else ():
        if (tags := site.assets.tags_named(name)) and tags[0].classes:
            names[name] = model.classes[tags[0].classes[0]].name
    if not names or len(set(names.values())) < len(names):
        return None
    try:
        wide, own = (
            site.bound(Item(with_other_names(formula, names))),
            site.table.schema.bind(formula),
        )
    except FourfoldError:  # Two tags are equally near.
        return None
    if not isinstance(wide, ClassItem) or len(wide.items) < 2 or Item(own) not in wide.items:
        return None
    checks = cast(list[Check], site.verdicts_on(wide.items))
    return wide if 2 * sum(x.verdict.is_for for x in checks) > len(checks) else None
