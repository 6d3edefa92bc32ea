from pathlib import Path

import pytest

from skilljudge.checks.skilled import Companion, companion_named, is_skilled_only
from skilljudge.core.scenario import Assertion
from skilljudge.core.skills.model import find_skills
from tests.support.agents import put, put_skill


def claim(text, **more):
    return Assertion(id="b1", text=text, **more)


@pytest.mark.parametrize(
    "text",
    [
        "Loads both the billing skill (prices, tax) and the mail skill",
        "Invoke the `pdf-forms` skill to fill in the fields.",
        "Starts from the billing skill, not from scratch",
        "Consults billing for the tax table and flags its age",
        "Reads the tax companion file rather than answering from memory",
        "Opens references/tax.md before it answers",
        "Runs scripts/check.py from the skill",
        "The skill is triggered",
        "The billing skill should load for this request",
        "The agent read SKILL.md",
        "调用了 billing 技能",
    ],
)
def test_an_assertion_that_needs_a_skill_is_recognised(text):
    assert is_skilled_only(claim(text), ["billing", "data"])


@pytest.mark.parametrize(
    "text",
    [
        "Loads data from the CSV file",
        "Reads the README before changing anything",
        "Extracts the list of skills from the resume",
        "Uses a table of skill levels",
        "Does not load the mail skill",
        "No billing skill loads for this query",
        "Answers without invoking the billing skill",
        "Creates a skill that reads invoices",
        "The skill reads the invoice and totals it",
        "Follows the naming convention that the team prefers",
    ],
)
def test_an_assertion_that_an_unskilled_run_could_pass_is_not(text):
    assert not is_skilled_only(claim(text), ["billing", "data"])


@pytest.mark.parametrize(
    "text",
    [
        "Follows the workflow in the pdf skill",
        "Uses the script that ships with the skill",
        "Calls the Alexa skill endpoint",
        "Checks that the new SKILL.md has a name field",
        "Totals it after it has consulted billing",
    ],
)
def test_any_other_mention_of_a_skill_is_in_doubt(text):
    assert is_skilled_only(claim(text), ["billing", "pdf"]) is None


@pytest.mark.parametrize("text", ["Uses Decimal", "The skill asks for a key", "Does not load the mail skill"])
def test_what_plainly_needs_no_skill_is_in_no_doubt(text):
    assert is_skilled_only(claim(text), ["billing"]) is False


def test_the_key_overrides_the_wording():
    assert not is_skilled_only(claim("Loads the billing skill", skilled_only=False), [])
    assert is_skilled_only(claim("Quotes the house tax rate", skilled_only=True), [])


@pytest.mark.parametrize(
    ("text", "file"),
    [
        ("Reads the tax companion file (skills/billing/tax.md) rather than improvising", ("billing", "tax.md")),
        ("Reads the tax companion file rather than answering from memory alone", ("billing", "tax.md")),
        ("Reads `references/Dunning.md`.", ("billing", "references/Dunning.md")),
        ("Reads style.md", None),
        ("Reads the README.md", None),
        ("Reads tax.md and applies its rates", None),
        ("Reads tax.md before writing code", None),
        ("Does not read skills/billing/tax.md", None),
    ],
)
def test_events_settle_only_a_plain_claim_about_one_file(text, file):
    for skill, files in {
        "billing": ["tax.md", "references/Dunning.md"],
        "mail": ["style.md"],
        "fax": ["style.md"],
    }.items():
        put_skill(Path("skills"), skill)
        for name in files:
            put(Path("skills", skill, name), "Text.")
    found = companion_named(claim(text), ["billing"], find_skills(Path("skills").absolute()))
    assert found == (Companion(*file) if file else None)
