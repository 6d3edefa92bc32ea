import json
from pathlib import Path

import pytest

from tests.support.agents import put
from tests.support.suite import Replaying, scenario
from tests.support.suites import write_skill
from tests.support.versions import git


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


def test_repeated_findings_are_grouped_and_verbose_lists_them_all(cli, suite):
    for number in range(8):
        put(Path(f"scenarios/odd-{number}.json"), {"skills": ["money"], "query": "Q", "model": "big"})
    brief = cli("check").stdout
    assert "warning unsupported, 8 times\n  scenarios/odd-0.json" in brief and "and 5 more" in brief
    assert brief.count('"model"') == 1 and brief.endswith("8 warnings, 1 note\n")
    assert "the rest of the scenario is used" in " ".join(brief.split())
    assert cli("check", "--verbose").stdout.count('"model"') == 8


@pytest.fixture
def two_faulty_skills(suite):
    write_skill("skills/tax", "name: tax\ndescription: Files returns.\ncolour: red")
    put(Path("scenarios/tax.json"), {"skills": ["tax"], "query": "Q", "files": ["gone.csv"]})
    scenario(model="big")


def found_by(cli, *words):
    return {code for level, code in findings(cli("check", "--json", *words)) if level != "note"}


def test_a_skills_name_or_folder_narrows_it_to_that_skill_and_its_scenarios(cli, two_faulty_skills):
    assert found_by(cli, "money") == {"unsupported"}
    assert found_by(cli, "skills/tax") == {"skill-key", "missing-file"}
    assert cli("check", "money").stdout.endswith("1 skill, 1 scenario: 1 warning, 1 note\n")
    wrong = cli("check", "mony")
    assert wrong.returncode == 2 and 'Did you mean "money"?' in wrong.stderr
    assert cli("check", "money", "--record-known").returncode == 2


def test_two_descriptions_that_collide_are_found_from_either_skill(cli):
    for name in ("alpha", "beta"):
        write_skill(f"skills/{name}", f"name: {name}\ndescription: Rounds amounts of money on invoices.")
    assert all("description-collision" in found_by(cli, name) for name in ("alpha", "beta"))


def test_changed_narrows_it_to_what_was_touched(cli, two_faulty_skills):
    for words in (("init",), ("add", "."), ("commit", "-m", "Start")):
        git(*words)
    assert (found_by(cli, "--changed", "HEAD"), cli("check", "--changed", "HEAD").returncode) == (set(), 0)
    put(Path("skills/tax/rates.md"), "Rates")
    assert found_by(cli, "--changed", "HEAD") == {"skill-key", "missing-file"}
    put(Path("scenarios/tax.json"), "{")
    assert "unreadable-scenario" in found_by(cli, "--changed", "HEAD")


def test_an_ignored_code_is_counted_and_fails_nothing(cli, two_faulty_skills):
    done = cli("check", "--ignore", "missing-file", "--ignore", "skill-keys")
    assert done.returncode == 0 and done.stdout.endswith("; 1 ignored\n")
    assert 'Did you mean "skill-key"?' in done.stderr
    put(Path("skilljudge.toml"), 'ignore = ["missing-file", "skill-key"]')
    assert found_by(cli) == {"unsupported"}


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
