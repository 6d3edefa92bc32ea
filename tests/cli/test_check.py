import json
from pathlib import Path

import pytest

from tests.support.agents import put
from tests.support.suite import Replaying, scenario
from tests.support.suites import write_skill


@pytest.fixture
def suite():
    write_skill("skills/money")
    scenario()
    scenario("off", skills=[], negative=True, expected_behavior=[])


def findings(done):
    return [(finding["level"], finding["code"]) for finding in json.loads(done.stdout)["findings"]]


def test_good_suite_passes_even_when_strict(cli, suite):
    done = cli("check", "--strict", "--json")
    assert (done.returncode, findings(done), done.stderr) == (0, [("note", "missing-baseline")], "")


def test_warning_fails_only_when_strict(cli, suite):
    write_skill("skills/tax", "name: tax\ndescription: Files returns.")
    assert (cli("check").returncode, cli("check", "--strict").returncode) == (0, 1)


def test_error_is_shown_with_its_place(cli, suite):
    put(Path("scenarios/typo.json"), '{\n"skills": ["mony"],\n"query": "Q"}')
    done = cli("check")
    assert done.returncode == 1
    assert 'scenarios/typo.json:2: error unknown-skill\n  unknown skill "mony". Did you mean "money"?\n' in done.stdout
    assert done.stdout.endswith("1 skill, 3 scenarios: 1 error, 1 note\n")


def test_nothing_to_check_is_wrong_usage(cli):
    assert cli("check").returncode == 2


def test_baseline_goes_stale_with_its_query_and_a_new_scenario_has_none(cli, suite):
    Replaying()
    rule = {"expected_behavior": [], "checks": [{"type": "contains", "value": "Decimal"}]}
    scenario(**rule)
    assert cli("baseline", "--judge", "none").returncode == 0
    assert findings(cli("check", "--json")) == []
    scenario(query="Round the sums.", **rule)
    scenario("money/sum", **rule)
    assert findings(cli("check", "--json")) == [("warning", "stale-baseline"), ("warning", "missing-baseline")]


def test_broken_snippet_fails_until_it_is_known_or_not_asked_about(cli, suite):
    write_skill("skills/money", body="```python\ndef total(rows):\n    return sum(rows]\n```\n")
    put(Path("skilljudge.toml"), '[snippets]\nknown = "known.json"\n')
    assert cli("check", "--no-snippets").returncode == 0
    done = cli("check")
    assert (done.returncode, "skills/money/SKILL.md:7: error" in done.stdout) == (1, True)
    cli("check", "--record-known")
    assert cli("check").returncode == 0
