"""``python -m benchmarks [NAME...]`` runs the named benchmarks, or all of them."""

import sys
from importlib import import_module
from pkgutil import iter_modules

import benchmarks

names = [x.name for x in iter_modules(benchmarks.__path__) if x.name not in ("__main__", "timing")]
for name in sys.argv[1:] or names:
    print(f"\n## {name}\n", flush=True)
    import_module(f"benchmarks.{name}").main()
