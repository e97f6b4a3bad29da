"""The names of the files and folders that a website keeps reports in."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

from fourfold.ontology.iris import digest

REPORT_FILE, GLOBAL_FILE = "report.ttl", "global.ttl"
CATALOG_FILE, REQUEST_FILE = "catalog.ttl", "request.ttl"
LEDGER_FILE, CHANGES_FILE = "ledger.json", "changes.csv"
EDITIONS_FILE, FEED_FILE = "editions.ttl", "feed.xml"
KNOWLEDGE_PAGE = "knowledge.html"
ARCHIVE = "editions"

SIGNPOST_FILE = "index.htm"
"""The page at an IRI such as ``North``. On Windows and macOS that is the folder ``north`` too, so
it cannot be called index.html."""

_NOT_A_FILE_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


def archived_file(edition: int, file: str) -> str:
    """Where a site's folder keeps a file of an earlier edition."""
    return f"{ARCHIVE}/{edition}/{file}.gz"


def file_names(names: Collection[str]) -> dict[str, str]:
    """For each name, one that is safe in any folder and URL, and that no other name gets."""
    plain = {name: _plain(name) for name in names}
    uses = Counter(plain.values())
    return {
        name: stem if stem and uses[stem] == 1 else f"{stem}-{digest(name)[:8]}".lstrip("-")
        for name, stem in plain.items()
    }


def is_folder_name(name: str) -> bool:
    """Whether a folder of a website can have just this name, on any system and web server."""
    is_odd = re.search(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$|\.(?i:csv|html|js|ttl|xml)$', name)
    is_taken = _NOT_A_FILE_ON_WINDOWS.fullmatch(name.partition(".")[0].lower())
    return 0 < len(name.encode()) < 256 and not (is_odd or is_taken)


def folder_name(name: str) -> str:
    """The name itself if a folder can have it, or else one that no other name gets."""
    return name if is_folder_name(name) else f"{_plain(name)}-{digest(name)[:8]}".lstrip("-")


def _plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem = "-".join(re.findall(r"[a-z0-9]+", letters.lower()))[:60]
    return f"{stem}-1" if _NOT_A_FILE_ON_WINDOWS.fullmatch(stem) else stem
