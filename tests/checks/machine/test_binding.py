import pytest

from skilljudge.checks.machine import bind, machine_checks, toolchain_readiness
from skilljudge.core.config import Config
from tests.support.environment import need
from tests.support.machine import fence, grade
from tests.support.scenarios import make_scenario


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("The page passes tsc --noEmit", ["tsc"]),
        ("The TypeScript type-checks", ["tsc"]),
        ("The app passes tsc --noEmit / node --check against the @pay/* packages", ["tsc", "node"]),
        ("It builds: cargo build --target wasm32v1-none --release", ["cargo (wasm32v1-none)"]),
        ("The tests compile and run: cargo test", ["cargo"]),
        ("The Python compiles", ["python"]),
        ("The Python tests pass under pytest", ["pytest"]),
        ("The script passes bash -n", ["bash"]),
        ("The output is valid JSON", ["orjson"]),
        ("The workflow YAML parses", ["PyYAML"]),
        ("The TOML is well-formed", ["tomllib"]),
        ("Its gh pr / jq commands match real CLI syntax", ["gh, jq --help"]),
        ("Commands match real CLI syntax for git and cargo", ["git, cargo --help"]),
        ("Commands match real CLI syntax", []),
        ("The JSON is valid and contains a total", []),
        ("The Python prints 42", []),
        ("The script passes shellcheck", []),
    ],
)
def test_a_string_binds_by_what_it_names(text, names):
    assert [toolchain.name for toolchain in bind(text, Config())] == names


def test_a_string_is_never_executed(project):
    outcome = grade(f"touch {project}/ran", fence("python", "x = 1"))
    assert (outcome.status, outcome.skip) == ("skipped", "unsupported")
    assert "[toolchains.NAME]" in outcome.reason
    assert not (project / "ran").exists()


def test_a_declared_command_wins_over_a_built_in_one():
    config = Config(toolchains={"ours": {"command": "true", "match": ["tsc"]}})
    assert [toolchain.name for toolchain in bind("passes tsc", config)] == ["ours"]


def test_strings_and_rules_are_numbered_apart():
    rules = [{"type": "contains", "value": "a"}, {"type": "file_read", "file": "a.md", "id": "own"}]
    checks = machine_checks(make_scenario(id="s", query="q", machine_checkable=["tsc"], checks=rules), Config())
    assert [(c.id, c.slow, c.skilled_only) for c in checks] == [
        ("m1", True, False),
        ("r1", False, False),
        ("own", False, True),
    ]


def test_readiness_names_what_is_missing_and_how_to_get_it():
    need("tsc")
    scenario = make_scenario(id="s", query="q", machine_checkable=["tsc", "snarkjs commands match real CLI syntax"])
    tsc, snarkjs = toolchain_readiness(Config(machine={"tools": {"snarkjs": "absent"}}), [scenario])
    assert (tsc.name, tsc.ready, snarkjs.ready) == ("tsc", True, False)
    assert "npm install --global snarkjs" in snarkjs.mend
