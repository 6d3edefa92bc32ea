"""Record the example suite's transcripts and baselines again: the real Claude Code, driven by a scripted model.

make examples
"""

import os
import shutil
import tempfile
from pathlib import Path

import yaml

import skilljudge
from skilljudge.core.metadata import metadata_path
from skilljudge.sandbox.redact import redact
from tests.support.environment import REPO, scrubbed
from tests.support.server import ScriptedModel

AGENT = "claude:scripted-model"


def reply(step):
    if "say" in step:
        return {"text": step["say"].strip()}
    if "load" in step:
        return {"tools": [{"name": "Skill", "input": {"skill": step["load"]}}]}
    if "read" in step:
        return {"tools": [{"name": "Read", "input": {"file_path": step["read"]}}]}
    return {"tools": [{"name": "Write", "input": {"file_path": step["write"], "content": step["content"]}}]}


def record(model, scenario, arms):
    model.play([{"steps": [reply(step) for step in arms["skilled"]]}])
    run = skilljudge.run(scenario, agent=AGENT, tiers="trigger")
    source, target = Path(run.trials[0].transcript), REPO / "transcripts" / f"{scenario}.jsonl"
    target.parent.mkdir(parents=True, exist_ok=True)
    for old, new in ((source, target), (metadata_path(source), metadata_path(target))):
        new.write_text(redact(old.read_text(encoding="utf-8")), encoding="utf-8")
    if "baseline" in arms:
        model.play([{"steps": [reply(step) for step in arms["baseline"]] * 3}])
        run = skilljudge.baseline(scenario, agent=AGENT, jobs=1, baselines=REPO / "baselines")
        print(scenario, run.as_json()["scenarios"][0]["baseline"])


def main():
    script = yaml.safe_load((REPO / "examples" / "scripted_model.yaml").read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as model:
        home, project = Path(scratch, "home"), Path(scratch, "project")
        home.mkdir()
        for name in ("skills", "scenarios"):
            shutil.copytree(REPO / name, project / name)
        (project / "skilljudge.toml").write_text("[agents.claude]\nscripted = true\n")
        environment = scrubbed(home) | {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "dummy-key"}
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(project)
        for scenario, arms in script.items():
            record(model, scenario, arms)


if __name__ == "__main__":
    main()
