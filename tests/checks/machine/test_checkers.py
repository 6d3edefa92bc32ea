"""A declared command's verdict is reused only while its script and the fixtures are the same."""

import pytest

from skilljudge.checks.machine import checker_versions
from skilljudge.core.config import Config
from skilljudge.core.results.cache import Cache
from tests.support.agents import put
from tests.support.machine import grade
from tests.support.scenarios import make_scenario

SCENARIO = make_scenario(machine_checkable=("passes mine", "Valid Python"))


def config_of(root, command):
    return Config(root=root, toolchains={"mine": {"command": command}, "other": {"command": ["sh", "./other.sh"]}})


@pytest.mark.parametrize("command", [["sh", "./t/c.sh"], ["sh ./t/c.sh {files}"], ["t/c.sh"], ["cmp", "./t/c.sh", "a"]])
def test_a_checkers_version_is_its_content_wherever_the_project_lies(command, tmp_path):
    def versions(folder, script, other=""):
        put(tmp_path / folder / "t/c.sh", script)
        put(tmp_path / folder / "other.sh", other)
        return checker_versions(SCENARIO, config_of(tmp_path / folder, command))

    assert versions("a", "true") == versions("b", "true", other="false") != versions("a", "false")


@pytest.mark.parametrize("command", [["sqlfluff", "lint"], ["/bin/sh", "-c", "true"], ["sh './open"]])
def test_a_command_with_no_file_of_the_suite_has_no_version(command, project):
    assert checker_versions(SCENARIO, config_of(project, command)) == []


def test_a_cached_report_does_not_outlive_its_fixture_or_its_checker(project):
    cache = Cache(project / "cache.sqlite")

    def status(script, wanted):
        put(project / "c.sh", script)
        settings = {"root": project, "sandbox": "none", "toolchains": {"mine": {"command": ["sh", "./c.sh"]}}}
        scenario = {"files": [{"target": "want.txt", "content": wanted}]}
        return grade("passes mine", {"a.txt": "1"}, scenario=scenario, cache=cache, **settings).status

    same, differs = "cmp a.txt want.txt", "! cmp a.txt want.txt"
    assert [status(same, "1"), status(same, "2"), status(differs, "2")] == ["pass", "fail", "pass"]
    cache.close()
