"""The layers in which an expert at one site can record a decision."""

from typing import NamedTuple

from fourfold.api.layers import Layers, lines_in_study
from fourfold.kb.knowledge.layers import Layer

USUAL, OWN = "", "own"
"""The keys of the narrowest layer that all sites have, and of the site's own. Both stay the same
when such a layer is given its first file."""


class LayerChoice(NamedTuple):
    layer: Layer
    words: str


def layer_choices(layers: Layers, site: str, sites: int) -> dict[str, LayerChoice]:
    """By a key, each layer that can be written, from the widest to the narrowest.

    There is always one for all of a study's ``sites``, and with several also one for this alone.
    """
    local = [x for x in layers.of(site) if not x.is_published]
    narrowest = {x.site: x for x in local if not x.is_included}
    usual = narrowest.get(None) or lines_in_study(None)
    own = narrowest.get(site) or (lines_in_study(site) if sites > 1 else None)
    keys = {usual: USUAL} | ({own: OWN} if own else {})
    ordered = sorted(dict.fromkeys([*local, *keys]), key=lambda x: x.site is not None)
    return {keys.get(x, x.origin): LayerChoice(x, _words(x, layers, site, sites)) for x in ordered}


def _words(layer: Layer, layers: Layers, site: str, sites: int) -> str:
    having = dict.fromkeys(x.site for x in layers if x.origin == layer.origin and x.site)
    where = f"At all {sites} sites" if sites > 1 else "Here"
    if layer.site:
        where = f"At {', '.join(having)}" if len(having) > 1 else f"At {site} only"
    where += ", and wherever else it is included" * layer.is_included
    return where + (f" ({layer.file.name})" if layer.file else "")
