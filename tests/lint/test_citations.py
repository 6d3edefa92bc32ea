from pathlib import Path

import pytest

from skilljudge.core.config import load_config
from skilljudge.core.skills.model import load_skills
from skilljudge.lint.citations import Pages
from tests.lint.test_scenarios import codes
from tests.support.agents import put, put_skill


@pytest.fixture(autouse=True)
def skill():
    put_skill(Path("skills"), "money", body="# Money\n\n- Ties go to the **even**\n  cent.")
    put(Path("skills/money/references/tax.md"), "# Tax\nWork out tax once, on the total.\n")
    put(Path("skills/money/LICENSE.txt"), "Permission is granted to anyone.\n")


def find(quote, file=""):
    (skill,) = load_skills(load_config())
    found = Pages.of(skill).find(quote, file)
    return found and (found.file, found.line)


def test_a_quote_is_found_across_lines_and_markup():
    assert find("Ties go to the even cent.") == ("SKILL.md", 7)


def test_a_quote_is_found_in_another_page_than_the_one_named():
    assert find("Work out tax once", "SKILL.md") == ("references/tax.md", 2)


@pytest.mark.parametrize("quote", ["Ties go to the odd cent.", "Permission is granted to anyone.", ""])
def test_what_is_no_instruction_of_the_skill_is_not_found(quote):
    assert find(quote) is None


@pytest.mark.parametrize(
    ("cites", "expected"),
    [
        ("SKILL.md:7: Ties go to the even cent.", []),
        ("SKILL.md:90: Ties go to the even cent.", []),
        ("Work out tax once, on the total.", []),
        ("SKILL.md:7: Ties go away from zero.", ["stale-citation"]),
    ],
)
def test_check_warns_when_the_cited_words_are_gone_and_not_when_they_move(cites, expected):
    assert codes(expected_behavior=[{"text": "Uses Decimal", "cites": cites}]) == expected
    assert codes(checks=[{"type": "contains", "value": "Decimal", "cites": cites}]) == expected
