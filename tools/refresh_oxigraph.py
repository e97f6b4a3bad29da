"""Rewrites reports/static/oxigraph.js from npm's ``oxigraph``. Needs npm.

    python tools/refresh_oxigraph.py VERSION

A page that is opened from a file may load classic scripts, but no modules and no WebAssembly. So
both go into one classic script, as text.
"""

import gzip
import json
import re
import subprocess
import sys
import tarfile
import tempfile
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

ROOT = Path(__file__).parent.parent


def main(version):
    with tempfile.TemporaryDirectory() as room:
        line = ["npm", "pack", "--json", "--ignore-scripts", f"oxigraph@{version}"]
        (packed,) = json.loads(subprocess.check_output(line, cwd=room))
        with tarfile.open(Path(room, packed["filename"])) as package:
            about, module, wasm = (
                package.extractfile(f"package/{name}").read()
                for name in ("package.json", "web.js", "web_bg.wasm")
            )
    if (licence := json.loads(about)["license"]) != "MIT OR Apache-2.0":
        sys.exit(f"The licence is now {licence}.")
    script = re.sub(r"(?m)^export (\{.*)?", "", module.decode()).replace("import.meta.url", "''")
    engine = {"script": script, "wasm": b64encode(gzip.compress(wasm, mtime=0)).decode()}
    mit = (ROOT / "LICENSE").read_text("utf-8")
    (ROOT / "reports/static/oxigraph.js").write_bytes(
        f"""/*
Oxigraph {packed["version"]}, from the npm package oxigraph. Written by tools/refresh_oxigraph.py.
package: {packed["integrity"]}
wasm: sha256-{sha256(wasm).hexdigest()}
script: sha256-{sha256(script.encode()).hexdigest()}

Licensed as {licence}, and used here under the MIT licence:

Copyright (c) 2018 Oxigraph developers

{mit[mit.index("Permission") :]}*/
globalThis.oxigraph = {json.dumps(engine)};
""".encode()
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
