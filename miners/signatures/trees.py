"""Paths grown backwards from a target: BJT4T, BJT4P and TOM4L's deduction."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import prod

from fourfold.grammar.errors import FourfoldError
from fourfold.miners.signatures.model import Path, Relation, classes_of

MAX_PATHS = 200_000
"""The paths grow exponentially with the depth, and each is scored on the log."""

Finder = Callable[[Sequence[str]], list[Relation]]
"""The relations into some classes."""
Keeps = Callable[[Path], bool]
"""Whether a path is kept, given that it was kept without its first relation."""


def heuristic(path: Path) -> float:
    """A path's heuristic: the 2008 paper's L with BJM, and the 2010 paper's h with BJL."""
    return len(path) * sum(x.information for x in path) * prod(x.probability for x in path)


def until_maximum(path: Path) -> bool:
    """Whether L has not fallen with a path's first relation. BJT4P cuts a branch where it does."""
    return heuristic(path) >= heuristic(path[1:])


def while_rising(path: Path) -> bool:
    """Whether the heuristic rises with a path's first relation, as TOM4L requires."""
    return heuristic(path) > heuristic(path[1:])


def while_rising_without_repeats(path: Path) -> bool:
    """Whether the heuristic rises with a path's first relation, and no class recurs."""
    return while_rising(path) and len(set(classes_of(path))) > len(path)


def grow_paths(
    find: Finder, targets: Sequence[str], depth: int, width: int, keeps: Keeps | None = None
) -> list[Path]:
    """A path for each node of the trees. Without ``keeps``, these are BJT4T's full trees."""
    into: dict[str, list[Relation]] = defaultdict(list)
    paths: list[Path] = []
    tips: list[tuple[str, Path]] = [(name, ()) for name in targets]
    for _ in range(depth):
        fresh = list(dict.fromkeys(name for name, _ in tips if name not in into))
        for relation in sorted(find(fresh) if fresh else (), key=lambda x: -x.weight):
            into[relation.target].append(relation)
        start = len(paths)
        for name, path in tips:
            longer = ((relation, *path) for relation in into[name][:width])
            paths += (x for x in longer if not (path and keeps) or keeps(x))
            if len(paths) > MAX_PATHS:
                raise FourfoldError(
                    f"there are over {MAX_PATHS:,} paths. Give a target, or less depth or width."
                )
        tips = [(path[0].source, path) for path in paths[start:]]
    return paths
