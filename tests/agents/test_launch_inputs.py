"""What an agent says that its launches depend on."""

import json
import shutil
import sys

import pytest

from skilljudge.agents.table import find_agent
from skilljudge.core.config import load_config
from tests.support.agents import put

TABLE = 'program = "./run.sh"\nargs = ["agent.py", "--rules=rules.txt"]\nenv.MODE = "decimal"\n'


def inputs(project, table, name="mine"):
    put(project / "skilljudge.toml", f"[agents.{name}]\n{table}")
    return find_agent(name, load_config()).launch_inputs()


@pytest.fixture(autouse=True)
def scripts(project):
    for name in ("run.sh", "agent.py", "rules.txt"):
        put(project / name, "#!/bin/sh\n").chmod(0o755)


@pytest.mark.parametrize("name", ["run.sh", "agent.py", "rules.txt"])
def test_an_edit_to_a_file_that_the_config_names_counts(name, project):
    before = inputs(project, TABLE)
    put(project / name, "#!/bin/sh\n# edited")
    assert inputs(project, TABLE) != before


def test_a_variable_counts_and_its_value_is_not_given(project):
    assert "decimal" not in json.dumps(inputs(project, TABLE))
    assert inputs(project, TABLE) != inputs(project, TABLE.replace("decimal", "float"))


def test_another_program_counts(project):
    assert inputs(project, 'program = "sh"') != inputs(project, 'program = "bash"')


def test_the_place_of_the_project_or_of_an_installed_program_does_not(project, tmp_path, monkeypatch):
    here = inputs(project, TABLE)
    monkeypatch.chdir(moved := shutil.copytree(project, tmp_path / "moved"))
    assert inputs(moved, TABLE) == here
    (tmp_path / "python").symlink_to(sys.executable)
    assert inputs(moved, f'program = "{tmp_path}/python"') == inputs(moved, 'program = "python"')


def test_a_known_clis_version_and_place_do_not(project):
    put(project / "node_modules" / ".bin" / "codex", "#!/usr/bin/env node\n// 1.0").chmod(0o755)
    assert inputs(project, 'program = "node_modules/.bin/codex"', "codex") == inputs(project, "", "codex") == {}
