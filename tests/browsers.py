"""Finding the browser that the tests and the benchmarks drive."""

import shutil


def chromium_path():
    """The headless shell is the same engine, and opens a page in half the time."""
    names = "chromium-headless-shell", "chromium", "chromium-browser"
    return next(filter(None, map(shutil.which, names)), None)
