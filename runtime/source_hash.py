"""Which code is running. An editable install changes without a new version number."""

import sys
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
_LIBRARIES = ("numba", "numpy", "polars", "pydantic", "scipy")


def _stamps() -> dict[str, tuple[int, int]]:
    found = {x: x.stat() for x in _PACKAGE.rglob("*.py") if x.exists()}
    return {
        path.relative_to(_PACKAGE).as_posix(): (x.st_mtime_ns, x.st_size)
        for path, x in found.items()
    }


_AT_IMPORT = _stamps()


@cache
def versions() -> dict[str, str]:
    """Of everything that a miner's result depends on. fourfold's has a checksum of its source."""
    checksum = sha256()
    for name in sorted(_stamps()):
        source = (_PACKAGE / name).read_bytes().replace(b"\r\n", b"\n")
        checksum.update(name.encode() + sha256(source).digest())
    return {
        "fourfold": f"{version('fourfold')}+{checksum.hexdigest()[:16]}",
        "Python": "{}.{}".format(*sys.version_info),
        **{name: version(name) for name in _LIBRARIES},
    }


def is_edited() -> bool:
    """Whether the source has changed under this process, which may run either version or a mix."""
    return _stamps() != _AT_IMPORT
