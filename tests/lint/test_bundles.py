import json

import pytest

from skilljudge.core.skills.model import find_skills
from skilljudge.lint.skill_spec import check_skills
from skilljudge.suites.governed.offer import installed_folders
from tests.support.agents import put
from tests.support.governed import EXAMPLE, MAIL_TASK, put_rooms


def found(project):
    return [(finding.level, finding.code) for finding in check_skills(find_skills(project / "skills"))]


def test_check_reads_every_bundle_that_skillware_ships(cli):
    root = installed_folders()["office/gmail_handler"].parents[1]
    done = cli("check", "--skills", root, "--no-snippets", "--json")
    checked = json.loads(done.stdout)
    assert (done.returncode, checked["skills"]) == (0, len(list(root.glob("*/*/skill.py"))))
    assert checked["skills"] >= 28


def test_example_passes_check(cli, monkeypatch, project):
    done = cli("check", "--skills", EXAMPLE / "skills", "--scenarios", EXAMPLE / "scenarios", "--strict")
    assert done.returncode == 0, done.stdout


def test_no_code_of_a_bundle_is_run(cli, project):
    put(put_rooms(project) / "room_finder" / "skill.py", f"open({str(project / 'ran')!r}, 'w')")
    assert "2 skills" in cli("check").stdout
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("name: office/room_finder", "name: office/finder", ("error", "bundle-name")),
        ("name: office/room_finder", "name: hotel/room_finder", ("error", "bundle-name")),
        ("name: office/room_finder", "name: [a]", ("error", "bundle-name")),
        ("version: 0.1.0", "category: hotel", ("warning", "bundle-name")),
        ("type: integer", "type: int", ("error", "bundle-parameters")),
        ("type: object", "type: array", ("error", "bundle-parameters")),
        ("parameters:", "inputs:", ("error", "bundle-parameters")),
        ("[people]", "[persons]", ("warning", "bundle-parameters")),
        ("minimum: 1", "enum: [off, auto]", ("warning", "bundle-parameters")),
        ("outputs:", "results:", ("warning", "bundle-outputs")),
        ("  rooms: {type: array}", "  - rooms", ("error", "bundle-outputs")),
        ("description:", "summary:", ("error", "bundle-description")),
        ("Lists the", "Use: lists the", ("error", "bundle-manifest")),
        ("version: 0.1.0", "version: [", ("error", "bundle-manifest")),
    ],
)
def test_fault_in_a_manifest_is_found(old, new, finding, project):
    manifest = put_rooms(project) / "room_finder" / "manifest.yaml"
    put(manifest, manifest.read_text().replace(old, new))
    assert found(project) == [finding]


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("instructions.md", None, "bundle-instructions"),
        ("instructions.md", "\n", "bundle-instructions"),
        ("card.json", None, "bundle-card"),
        ("card.json", "{oops", "bundle-card"),
        ("manifest.yaml", None, "bundle-manifest"),
        ("manifest.yaml", "- a list", "bundle-manifest"),
    ],
)
def test_missing_or_broken_file_is_an_error(name, content, code, project):
    file = put_rooms(project) / "room_finder" / name
    file.unlink() if content is None else put(file, content)
    assert found(project) == [("error", code)]


def test_two_bundles_that_would_be_one_tool_clash(project):
    rooms = put_rooms(project)
    manifest = (rooms / "room_finder" / "manifest.yaml").read_text().replace("office/", "office_")
    put(project / "skills" / "office_room_finder" / "manifest.yaml", manifest)
    assert ("error", "duplicate-skill") in found(project)


def test_manifest_of_something_else_is_no_bundle(project):
    put(project / "skills" / "deploy" / "manifest.yaml", "apiVersion: v1\nkind: Pod\n")
    assert find_skills(project / "skills") == ()


def test_version_out_of_range_fails_check(cli, project):
    put(project / "scenarios" / "mail.yaml", MAIL_TASK.replace(">=0.5.1", ">=99"))
    done = cli("check")
    assert (done.returncode, "mail.yaml:4: error skillware-version" in done.stdout) == (1, True)
