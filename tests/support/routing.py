"""Builders of routing corpora and suites."""

import json
import shlex
import sys
from pathlib import Path

from skilljudge.core.config import load_config
from skilljudge.routing.route import route

PDF = {"name": "pdf-forms", "description": "Fill in the fields of PDF forms and sign them."}
CHARTS = {"name": "charts", "description": "Plot bar charts and histograms."}
FILL = {"id": "fill", "category": "english", "task": "Sign this PDF form", "expected": ["pdf-forms"]}
RAIN = {"id": "rain", "category": "negative", "task": "Will it rain?", "expected": []}


def write_corpus(*cases, candidates=(PDF, CHARTS), **keys):
    Path("cases.json").write_text(json.dumps({"candidates": candidates, "cases": cases, **keys}, indent=1))
    return "cases.json"


def write_skill(name, description, **keys):
    folder = Path("skills", name)
    folder.mkdir(parents=True)
    header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in {"description": description, **keys}.items())
    (folder / "SKILL.md").write_text(f"---\nname: {name}\n{header}---\nBody.\n")


def command_router(code):
    Path("router.py").write_text(f"import json, sys\n{code}\n")
    return f"command:{shlex.quote(sys.executable)} router.py"


def routed(*selection, **flags):
    """What `route --json` would print, without starting the program."""
    return json.loads(json.dumps(route(selection, load_config(), **flags).as_json()))
