"""Running and recording a baseline in a real skill repository."""

import json
import shutil
from pathlib import Path

from tests.support.agents import load_step, point_at, put, put_skill
from tests.support.judges import LoopbackJudge

SCENARIO = "dapp/01-freighter-payment"


def test_a_real_repository_runs_as_it_is(corpus, cli, model, monkeypatch, home):
    shutil.copytree(corpus / "stellar", ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in (Path(), *filter(Path.is_dir, Path().rglob("*"))):
        folder.chmod(0o755)
    put_skill(home / ".claude" / "skills", "planted-skill", description="PLANTED-SKILL")
    put(home / ".claude" / "CLAUDE.md", "PLANTED-INSTRUCTIONS")
    put(home / "CLAUDE.md", "PLANTED-INSTRUCTIONS")
    point_at(model, "claude", monkeypatch, home)
    assert len(json.loads(cli("list", "--json").stdout)["scenarios"]) == 24

    with LoopbackJudge() as judge:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{judge.url}/v1")
        answer = (corpus / "answers" / "freighter-right.md").read_text()
        model.play([{"steps": [load_step("claude", "dapp"), {"text": answer}]}])
        run = cli("run", SCENARIO, "--judge", "openai:judge", "--tiers", "trigger,behavior")
        assert run.returncode == 0, run.stdout + run.stderr
        assert "zk-proofs" in model.sent and "PLANTED" not in model.sent

    model.play([{"steps": [{"text": "Install a wallet, and press its send button.", "repeat": True}]}])
    baseline = cli("baseline", SCENARIO, "--json")
    assert json.loads(baseline.stdout)["scenarios"][0]["baseline"] == "discriminates"
    assert "zk-proofs" not in model.sent and "PLANTED" not in model.sent
    assert "press its send button" in Path("evals/baselines", f"{SCENARIO}.md").read_text()
