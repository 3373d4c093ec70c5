"""Assembling the front end into one HTML document. Users' text reaches it only as JSON, and is shown only as text."""

import base64
import json
import secrets
from importlib.resources import files
from string import Template

from colorops.review.presentation import Json, encode_json


def build_document(data: Json | None) -> str:
    """Return the page with `data` embedded; without it, the page asks the server. `</body>` is left to the caller."""
    directory = files(__package__).joinpath("frontend")
    assets = {path.name: path.read_text("utf-8") for path in directory.iterdir() if path.is_file()}
    # An import map of data URLs lets the modules ship as they are written, without a bundler.
    imports = {
        f"review/{name}": "data:text/javascript;base64," + base64.b64encode(source.encode()).decode()
        for name, source in sorted(assets.items())
        if name.endswith(".js")
    }
    return Template(assets["page.html"]).substitute(
        nonce=secrets.token_hex(16),
        origins="" if data else "'self'",
        style="\n".join(source for name, source in sorted(assets.items()) if name.endswith(".css")),
        imports=json.dumps({"imports": imports}),
        data=encode_json(data).replace("<", "\\u003c"),
    )
