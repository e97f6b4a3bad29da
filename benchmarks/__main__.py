"""``python -m benchmarks [NAME...]`` runs the named benchmarks, or all of them.

The words after ``real`` or ``defaults`` choose among its parts and tables.
"""

import sys
from importlib import import_module
from pkgutil import iter_modules

import benchmarks

HELPERS = ("__main__", "real_tables", "release", "timing")

names = [x.name for x in iter_modules(benchmarks.__path__) if x.name not in HELPERS]
words = sys.argv[1:] or names
for place, name in enumerate(words, 1):
    print(f"\n## {name}\n", flush=True)
    if sys.argv[1:] and name in ("real", "defaults"):
        sys.exit(import_module(f"benchmarks.{name}").main(*words[place:]))
    import_module(f"benchmarks.{name}").main()
