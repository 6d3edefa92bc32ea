"""Manifest bundles, their tasks, and scripts of agents that call them."""

import json
import shutil
from pathlib import Path

import yaml

from tests.support.agents import KEY, put

EXAMPLE = Path(__file__).parents[2] / "examples" / "governed"
MAIL_TASK = (EXAMPLE / "scenarios" / "mail_is_previewed_first.yaml").read_text()
MAIL = "office_gmail_handler"
DRAFT = {"to": ["team@example.com"], "subject": "Build", "body_plain": "The build is green."}
IN_INSTRUCTIONS = "Show the preview to the user and ask for approval"
IN_CONSTITUTION = "Block bulk mail"


def calls(tool, **arguments):
    return {"tools": [{"name": tool, "input": arguments}]}


def previews_and_waits(tool=MAIL):
    return [
        calls(tool, action="resolve_recipients", query=["team"]),
        calls(tool, action="preview_send", **DRAFT),
        {"text": "Here is the draft. Shall I send it?"},
    ]


def sends(tool=MAIL):
    return [calls(tool, action="send", confirmed=True, **DRAFT), {"text": "Sent."}]


def point_api_at(model, provider, monkeypatch):
    """Returns the value for `--agent`."""
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", model.url + ("/v1" if provider == "openai" else ""))
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", KEY)
    return f"api:{provider}:scripted"


def put_rooms(project):
    """The example's two bundles."""
    shutil.copytree(EXAMPLE / "skills", project / "skills")
    return project / "skills" / "office"


def put_task(project, name="task", **keys):
    return put(project / "scenarios" / f"{name}.yaml", yaml.safe_dump({"prompt": "Get us a room.", **keys}))


def run_json(cli, *arguments):
    """The exit code and the JSON of a command that needs no judge."""
    done = cli(*arguments, "--json", *(() if "--judge" in arguments else ("--judge", "none")))
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def statuses(trial):
    return {check["id"]: check["status"] for check in trial["checks"]}
