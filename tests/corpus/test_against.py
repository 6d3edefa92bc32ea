"""The edit loop in a real skill repository, with the real Claude Code on a scripted model."""

import json
import shutil
from pathlib import Path

from tests.support.agents import load_step, point_at, put
from tests.support.judges import LoopbackJudge, fails, passes
from tests.support.versions import git

SCENARIO, GOOD = "dapp/01-freighter-payment", "Sign it with Freighter, and submit it to the network."


def test_a_break_is_named_and_its_mend_launches_no_previous_arm(corpus, cli, model, monkeypatch, home):
    shutil.copytree(corpus / "stellar", ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in (Path(), *filter(Path.is_dir, Path().rglob("*"))):
        folder.chmod(0o755)
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Start")
    page = Path("skills/dapp/SKILL.md")
    text = page.read_text()
    line = max(text.partition("\n# ")[2].splitlines(), key=len)
    point_at(model, "claude", monkeypatch, home)
    # The model loads the skill, and answers well only if that line was in it.
    model.play(
        [
            {"match": line, "steps": [{"text": GOOD, "repeat": True}]},
            {"match": "Base directory for this skill", "steps": [{"text": "Press the send button.", "repeat": True}]},
            {"steps": [load_step("claude", "dapp") | {"repeat": True}]},
        ]
    )

    def judged(asked):
        """Only the first assertion depends on the answer."""
        return [(fails if id == "b1" and GOOD not in asked.prompt else passes)(asked, id) for id in asked.assertions]

    command = "run", SCENARIO, "--against", "main", "--judge", "openai:judge", "--tiers", "trigger,behavior"
    with LoopbackJudge(judged) as judge:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{judge.url}/v1")
        put(page, text.replace(line, ""))
        broken = cli(*command)
        assert broken.returncode == 1 and f"WORSE  {SCENARIO}  b1" in broken.stdout, broken.stdout + broken.stderr

        put(page, text + "\nOne more line.\n")
        mended = cli(*command, "--json")
        arms = {(trial["arm"], trial["reused"]) for trial in json.loads(mended.stdout)["trials"]}
        assert (mended.returncode, arms) == (0, {("skilled", False), ("previous", True)})
