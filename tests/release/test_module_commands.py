"""Two commands that users were given name a module, so those modules keep their names."""

import json
import os
import subprocess
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

from tests.support.environment import REPO, leave_out_of_quick, missing

PRINT_SCHEMA = "from skilljudge.scenarios.schema import SCHEMA_FILE; print(SCHEMA_FILE.read_text())"


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True)


def test_the_docs_command_prints_the_scenario_schema():
    assert PRINT_SCHEMA in (REPO / "docs" / "scenarios.md").read_text(encoding="utf-8")
    schema = Draft202012Validator(json.loads(python("-c", PRINT_SCHEMA).stdout))
    assert schema.is_valid({"query": "Round the amounts.", "skills": ["money"]})
    assert not schema.is_valid({"query": "Round the amounts.", "negative": "perhaps"})


def test_the_local_judges_module_says_where_its_model_is():
    leave_out_of_quick("the local judge's model")
    models = Path(os.environ["SKILLJUDGE_DATA"], "models")
    if not models.is_dir():
        missing("the local judge's model")
    done = python("-m", "skilljudge.judge.local")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(f"The local judge is ready: {models}")


def test_the_local_judges_module_names_a_folder_that_holds_no_model():
    Path("empty").mkdir()
    Path("skilljudge.toml").write_text('[judging]\nlocal_model = "./empty"\n')
    done = python("-m", "skilljudge.judge.local")
    assert done.returncode == 1 and "empty" in done.stderr and "Traceback" not in done.stderr, done.stderr
