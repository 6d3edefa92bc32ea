from pathlib import Path

import pytest

from skilljudge.core.config import Config
from skilljudge.core.skills.model import Skill
from skilljudge.lint.descriptions import check_descriptions


def findings(*descriptions, **routing):
    skills = [Skill(f"s{number}", text, Path(f"s{number}")) for number, text in enumerate(descriptions)]
    return check_descriptions(skills, Config(routing=routing))


@pytest.mark.parametrize(
    "pair",
    [
        ("Extract text and tables from PDF files.", "Extracts tables, images and text from a PDF."),
        ("整理差旅发票并填写报销单", "整理发票，填写差旅报销单"),
    ],
)
def test_descriptions_in_the_same_words_collide(pair):
    [finding] = findings(pair[0], "Plot bar charts.", pair[1])
    assert (finding.level, finding.code, finding.path) == ("warning", "description-collision", Path("s2/SKILL.md"))
    assert '"s2" and "s0"' in finding.message


@pytest.mark.parametrize(
    "descriptions",
    [
        ("Use this skill when the user asks to create a chart.", "Use this skill when the user asks to create a poem."),
        ("Edit Word documents. Not for Excel workbooks.", "Edit Excel workbooks. Not for Word documents."),
        ("", ""),
        (),
    ],
)
def test_shared_phrasing_is_no_collision(descriptions):
    assert findings(*descriptions) == []


def test_copies_make_one_finding_each():
    assert len(findings(*["Plot bar charts."] * 10)) == 9


def test_a_catalog_over_its_budget_names_the_longest_descriptions():
    assert findings("word " * 40, "Short.", catalog_tokens=100) == []
    [finding] = findings("Short.", "图" * 200, catalog_tokens=100)
    assert finding.code == "catalog-over-budget"
    assert "Longest: s1 (202)" in finding.message
