import json
from pathlib import Path

import pytest

from skilljudge.core.skills.model import find_skills
from skilljudge.core.skills.sections import parts_of, without
from tests.support.agents import put
from tests.support.versions import launches, start_repository, write_skill

BODY = "# Money\nAbout it.\n## History\n```sh\n# none\n```\n## Types\nSay Use Decimal.\n## Style\nBe kind."


@pytest.fixture(autouse=True)
def repository():
    start_repository()
    write_skill("money", BODY)
    put(Path("skills/money/notes.md"), "Nobody reads this.")


def files():
    return {path: path.read_bytes() for path in Path("skills").rglob("*") if path.is_file()}


def test_the_needed_section_is_named_and_the_users_files_stay_as_they_are(cli):
    before = files()
    done = cli("run", "--ablate", "money", "--out", "out", "--json")
    verdicts = {one["heading"]: one["verdict"] for one in json.loads(done.stdout)["sections"]}
    assert verdicts == dict.fromkeys(["Money", "History", "Style", "notes.md"], "no_effect_seen") | {"Types": "needed"}
    assert (done.returncode, files()) == (0, before) and launches()

    text = " ".join(cli("run", "--ablate", "money", "--out", "out").stdout.split())
    assert "money r1" in text and "with it, 0 without" in text and "4 parts removed together" in text
    assert not launches()
    for format in ("html", "markdown", "junit", "csv"):
        assert "Types" in cli("report", "out", "--format", format, "--output", "-").stdout


def test_too_few_trials_leave_every_part_undecided(cli):
    done = cli("run", "--ablate", "money", "--max-trials", 2, "--json")
    assert (done.returncode, {one["verdict"] for one in json.loads(done.stdout)["sections"]}) == (3, {"undecided"})


@pytest.mark.parametrize(
    ("flags", "sentence"),
    [
        (["--ablate", "mony"], 'Did you mean "money"'),
        (["dates", "--ablate", "money"], "none of these scenarios uses money"),
        (["--ablate", "money", "--against", "main"], "cannot go with"),
    ],
)
def test_what_cannot_be_ablated_is_refused_before_any_launch(cli, flags, sentence):
    done = cli("run", *flags)
    assert (done.returncode, launches()) == (2, 0) and sentence in done.stderr


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_copy_keeps_the_frontmatter_and_the_other_parts(newline, tmp_path):
    page = Path("skills/money/SKILL.md")
    page.write_bytes(page.read_text().replace("\n", newline).encode("utf-8-sig"))
    (skill,) = find_skills(Path("skills/money").absolute())
    parts = parts_of(skill)
    copy = without(skill, [parts[1], parts[-1]], tmp_path / "copy")
    text = copy.file.read_text()
    assert [part.heading for part in parts] == ["Money", "History", "Types", "Style", "notes.md"]
    assert text.startswith("---\nname: money") and "About it.\n## Types" in text
    assert ([path.name for path in copy.folder.iterdir()], copy.names) == (["SKILL.md"], ("money",))
