from pathlib import Path

import pytest

from skilljudge.core.config import load_config
from skilljudge.core.skills.model import load_skills
from skilljudge.lint.scenarios import check_coverage, check_scenarios
from tests.support.agents import put
from tests.support.suites import load, write_skill


def codes(linter=check_scenarios, **keys):
    if not Path("skills/money").exists():
        write_skill("skills/money")
    scenario = {"skills": ["money"], "query": "Why is the total off?", "expected_behavior": ["Uses Decimal"]}
    put(Path("scenarios/one.json"), scenario | keys)
    config = load_config()
    return [finding.code for finding in linter(load(), load_skills(config), config)]


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"skills": ["mony"]}, "unknown-skill"),
        ({"files": ["gone.csv"]}, "missing-file"),
        ({"files": ["."]}, "answer-in-files"),
        ({"model": "opus"}, "unsupported"),
        ({"machine_checkable": ["It is lovely"]}, "unbound-check"),
        ({"skills": [], "expected_behavior": []}, "no-checks"),
        ({"negativ": True}, "unreadable-scenario"),
        ({"expected_behavior": [{"id": "a", "text": "A"}, {"id": "a", "text": "B"}]}, "duplicate-id"),
        ({"query": "Round it, using Decimal."}, "answer-in-query"),
        (
            {"query": "Round with ROUND_HALF_EVEN.", "expected_behavior": "Uses ROUND_HALF_EVEN mode to round"},
            "answer-in-query",
        ),
        ({"checks": [{"type": "contains", "value": "total"}]}, "answer-in-query"),
        ({"query": "Summarize the attached PDF."}, "presumed-file"),
        ({"query": "Add tests to my billing module."}, "presumed-file"),
        ({"query": "Write a.md (a summary) with the totals from sales.csv."}, "presumed-file"),
        ({"query": "Write a.md (take the totals from sales.csv)."}, "presumed-file"),
        ({"query": "Read data/sales.csv and sum it."}, "presumed-file"),
    ],
)
def test_fault_is_found(keys, code):
    assert codes(**keys) == [code]


@pytest.mark.parametrize(
    "keys",
    [
        {"skills": ["shop:money"]},
        {
            "query": "It fails with bad_total. Why?",
            "expected_behavior": ["Identifies bad_total as a float rounding slip"],
        },
        {"query": "Can I use float?", "expected_behavior": ["Does not use float"]},
        {"query": "Find the top three months.", "expected_behavior": ["Finds the top three months"]},
        {"query": "Fix this function:\n```\ndef f(): ...\n```"},
        {"query": "Convert the numbers 1 to 9 to report.csv, as I have a Next.js site."},
        {"query": "Read sales.csv.", "files": [{"path": "data/sales.csv", "content": "1"}]},
        {"query": "Write two files: out/menu.md (a line for each tea from the cupboard), out/timing.md (the minutes)."},
        {"query": "Write a.md (what you have read), b.md and c.md."},
        {"query": "Produce a.md with the teas from the shop, b.md with their prices."},
        {"query": "Create notes.md. Then read notes.md aloud."},
        {"query": "I must have plan.md by noon.", "checks": [{"type": "file_exists", "file": "plan.md"}]},
        {"query": "Review this repo.", "setup": "git init"},
        {"query": "Parse this PDF.", "negative": True, "skills": []},
    ],
)
def test_sound_scenario_has_no_findings(keys):
    assert codes(**keys) == []


def test_two_files_with_one_id_and_a_stray_file():
    put(Path("scenarios/one.yaml"), "query: Q")
    put(Path("scenarios/stray.json"), {"ask": "Q"})
    assert codes() == ["duplicate-id", "not-a-scenario"]


def test_skill_that_only_a_user_can_call():
    write_skill("skills/money", "name: money\ndescription: D\ndisable-model-invocation: true")
    assert (codes(), codes(query="/money why?")) == (["skill-never-loads"], [])


def test_coverage_wants_a_scenario_for_each_skill_and_a_negative_control():
    write_skill("skills/tax")
    assert codes(check_coverage) == ["untested-skill", "no-negative-control"]
    put(Path("scenarios/off.json"), {"query": "Q", "negative": True})
    assert codes(check_coverage, skills=["money", "tax"]) == []
