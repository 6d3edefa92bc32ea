import json
import shutil

import pytest

from skilljudge.checks.machine import bind
from skilljudge.core.config import Config

PREAMBLE = """\
import * as StellarSdk from "@stellar/stellar-sdk";
declare const rpc: StellarSdk.rpc.Server;
declare const horizon: StellarSdk.Horizon.Server;
"""


def test_every_string_of_the_stellar_suite_binds(corpus):
    files = (corpus / "stellar/evals/scenarios").rglob("*.json")
    texts = [text for file in files for text in json.loads(file.read_text()).get("machine_checkable", ())]
    assert [bool(bind(text, Config())) for text in texts] == [True] * 8


@pytest.mark.registry
@pytest.mark.parametrize(("answer", "status", "errors"), [("right", "pass", 0), ("wrong", "fail", 3)])
def test_the_freighter_answers_against_the_real_packages(cli, corpus, answer, status, errors):
    scenario = corpus / "stellar/evals/scenarios/dapp/01-freighter-payment.json"
    done = cli(
        "grade", corpus / f"answers/freighter-{answer}.md", "--tiers", "machine", "--scenario", scenario, "--json"
    )
    (check,) = [check for check in json.loads(done.stdout)["trials"][0]["checks"] if check["tier"] == "machine"]
    assert (check["status"], len(check["details"]["errors"]), done.returncode) == (status, errors, bool(errors))


@pytest.mark.registry
def test_check_finds_the_real_bugs_in_the_stellar_skills(cli, corpus, project):
    shutil.copytree(corpus / "stellar", project, dirs_exist_ok=True)
    (project / "preamble.ts").write_text(PREAMBLE)
    (project / "skilljudge.toml").write_text('[snippets.preambles]\n"*" = "preamble.ts"\n')
    findings = json.loads(cli("check", "--json").stdout)["findings"]
    places = {f"{f['path'].removeprefix('skills/')}:{f['line']}" for f in findings if f["code"] == "snippet-error"}
    real = {"data/SKILL.md:101", "data/SKILL.md:121", "dapp/data-fetching.md:69"}
    assert real <= places
    assert len(places - real) <= 6
