"""Reports and websites, read back from what was written."""

import re
import zlib
from base64 import b64decode
from pathlib import Path

from fourfold.kb.sites.validate import records_of


def report_at(path):
    """The report in a Turtle file, in a site's folder, or beside a site's page."""
    path = Path(path)
    folder = path if path.is_dir() else path.parent
    return records_of((path if path.suffix == ".ttl" else folder / "report.ttl").read_bytes())


def answers_at(path):
    return {x.name: x for x in report_at(path).answers}


def contents(folder):
    files = (x for x in folder.rglob("*") if x.is_file())
    return {x.relative_to(folder).as_posix(): x.read_bytes() for x in files}


def unpacked(page):
    """A page's bytes, with the rows and the index that it holds packed for its script."""
    packed = re.compile(rb'(?<=type="application/octet-stream">)[^<]+')
    return packed.sub(lambda x: zlib.decompress(b64decode(x[0])), page)


def page_at(path):
    return unpacked(Path(path).read_bytes()).decode()


def first_screen(page):
    """The part of a page's text that lies between its summary and its first question."""
    main = re.sub(r'(?s)<section id="summary".*?</section>', "", page.partition("<main")[2])
    return main.partition('<section id="')[0]
