"""report.html: one file that needs no network."""

import base64
import hashlib
from pathlib import Path

import orjson

from unkind.model.history import History
from unkind.report.lateness import late_writes
from unkind.report.page.markup import text
from unkind.report.page.summary import summary
from unkind.report.page.timeline import Timeline
from unkind.report.story import tell

STYLE = Path(__file__).with_name("page.css")
_SCRIPTS = [Path(__file__).with_name(f"{name}.js") for name in ("model", "canvas", "details", "controls")]
_EXPLORER = Path(__file__).with_name("explorer.html")


def render(history: History, logs: Path) -> str:
    lateness = late_writes(history)
    story = tell(history, lateness)
    style, explorer, *scripts = (path.read_text(encoding="utf-8") for path in (STYLE, _EXPLORER, *_SCRIPTS))
    script = "\n".join(['"use strict";', *scripts])
    # With no "<" in it, the data can neither close its element nor open a comment.
    data = orjson.dumps(Timeline(history, story, lateness).data(logs)).decode().replace("<", "\\u003c")
    policy = (
        f"default-src 'none'; base-uri 'none'; form-action 'none'; "
        f"style-src {_digest(style)}; script-src {_digest(script)}"
    )
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{text(story.verdict)}: {text(story.name)}</title><style>{style}</style></head>"
        f"<body><main>{summary(story)}{explorer}</main>"
        f'<script type="application/json" id="data">{data}</script><script>{script}</script></body></html>\n'
    )


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
