import asyncio
import shutil
from pathlib import Path

import pytest

from skilljudge.core.config import load_config
from skilljudge.core.scenario import Arm
from skilljudge.core.skills.model import find_skills
from skilljudge.pipeline.plan import plan_run
from skilljudge.pipeline.runner import run_plan
from skilljudge.suites.project import select_to_launch
from tests.support.agents import put, put_skill
from tests.support.suite import BAD, GOOD, scenario

# It answers with the last line of whichever skill it was given.
AGENT = """
import os, pathlib
for file in pathlib.Path(os.environ["AGENT_SKILLS"]).glob("*/SKILL.md"):
    print(file.read_text().splitlines()[-1])
print("Done.")
with open(pathlib.Path(__file__).with_name("launches"), "a") as log:
    log.write("launch\\n")
"""


@pytest.fixture
def three_arms(agent):
    scenario(skills=[], expected_behavior=[], checks=[{"type": "contains", "value": GOOD}])
    put(agent.folder / "agent.py", AGENT)
    for folder, advice in (("skills", GOOD), ("draft", BAD)):
        put_skill(Path(folder), "money")
        with Path(folder, "money", "SKILL.md").open("a") as file:
            file.write(f"\n{advice}\n")

    def run():
        draft = Arm("draft", tuple(find_skills(Path("draft").absolute())), "skilled", guided=True)
        plan = plan_run(select_to_launch(load_config(out="out", trials=1)), baseline=True, others=[draft])
        return asyncio.run(run_plan(plan))

    return run


def test_each_arm_gets_its_own_skills_and_only_the_skilled_one_decides(three_arms):
    run = three_arms()
    assert {trial.arm: trial.status for trial in run.trials} == {"skilled": "pass", "draft": "fail", "baseline": "fail"}
    assert run.exit_code == 0


def test_only_the_arm_whose_skills_changed_is_launched_again(three_arms, agent):
    three_arms()
    launched = len(agent.launches)
    shutil.copy("skills/money/SKILL.md", "draft/money/SKILL.md")
    drafts = [trial for trial in three_arms().trials if trial.arm == "draft"]
    assert {trial.status for trial in drafts} == {"pass"}
    assert len(agent.launches) == launched + len(drafts)


@pytest.mark.parametrize("format", ["html", "markdown", "junit", "csv", "skill-creator"])
def test_a_third_arm_reaches_every_report(three_arms, cli, format):
    three_arms()
    done = cli("report", "out", "--format", format, "--output", "written")
    files = [Path("written")] if Path("written").is_file() else Path("written").rglob("*.json")
    assert done.returncode == 0 and "draft" in done.stdout
    assert any("draft" in file.read_text() for file in files)
