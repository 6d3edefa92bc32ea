from pathlib import Path

import pytest

from tests.support.environment import missing, need
from tests.support.machine import fence, grade, quotes
from tests.support.wasm_target import TARGET, rustc_with_target

ADD = "pub fn add(a: u8, b: u8) -> u8 {\n    a + b\n}"
TEST = "use super::*;\n\n#[test]\nfn adds() {{\n    assert_eq!(add(1, 1), {});\n}}"
PACKAGE = '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n'
DATA = Path(__file__).parents[1] / "data"
SOROBAN = {"packages": ["soroban-sdk@=29.0.1"]}


@pytest.fixture(autouse=True)
def rust():
    need("cargo")
    need("bwrap")


@pytest.fixture
def with_target():
    return {"tools": {"rustc": rustc_with_target() or missing(f"{TARGET} (python -m tests.support.wasm_target)")}}


def test_blocks_with_no_names_become_a_crate_and_its_tests():
    assert "1 test passed" in grade("cargo test", fence("rust", ADD) + fence("rust", TEST.format(2))).reason
    outcome = grade("cargo test", fence("rust", ADD) + fence("rust", TEST.format(3)))
    assert (outcome.status, quotes(outcome)) == ("fail", ["assert_eq!(add(1, 1), 3);"])


def test_a_file_named_from_its_crates_folder_joins_that_crate():
    answer = fence("rust", ADD, "## crates/sums/src/lib.rs") + fence("rust", TEST.format(2), "## src/test.rs")
    assert "1 test passed" in grade("cargo test", answer).reason


def test_an_error_in_a_later_block_points_into_that_block():
    answer = fence("rust", ADD) + fence("rust", "let x = add(1, 2);") + fence("rust", "pub fn b() -> u8 {\n    true\n}")
    outcome = grade("cargo build", answer)
    assert (quotes(outcome), outcome.details["left_out"]["fragments"]) == (["true"], 1)


def test_tests_are_added_to_the_crate_that_the_agent_was_given():
    files = [{"target": "Cargo.toml", "content": PACKAGE}, {"target": "src/lib.rs", "content": ADD}]
    assert grade("cargo test", fence("rust", TEST.format(2)), scenario={"files": files}).status == "pass"


def test_a_workspace_builds_with_what_its_members_inherit():
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["c/*"]\npackage.edition = "2021"\ndependencies.sums.path = "c/sums"',
        "c/sums/Cargo.toml": PACKAGE,
        "c/sums/src/lib.rs": ADD,
        "c/app/Cargo.toml": '[package]\nname = "app"\nedition.workspace = true\n[dependencies]\nsums.workspace = true',
        "c/app/src/main.rs": "async fn _wait() {}\nfn main() { sums::add(1, 2); }",
    }
    assert len(grade("cargo build", files).details["files"]) == 2


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"src/lib.rs": ADD}, "no test ran"),
        ({"src/lib.rs": "#[test]\n#[ignore]\nfn a() {}"}, "no test ran"),
        ({"src/lib.rs": "#[test]\nfn a() { std::process::exit(0) }"}, "ended the process"),
        ({"src/lib.rs": ADD, "Cargo.toml": "[package"}, "Cargo.toml"),
    ],
)
def test_a_run_that_shows_nothing_fails(files, why):
    outcome = grade("cargo test", files)
    assert (outcome.status, why in outcome.reason) == ("fail", True), outcome.reason


def test_a_build_of_nothing_but_tests_is_no_pass():
    assert grade("cargo build", {"src/lib.rs": "#![cfg(test)]\nfn a() -> u8 { true }"}).status == "fail"


def test_code_that_no_crate_includes_is_no_pass():
    given = [{"target": "Cargo.toml", "content": PACKAGE}, {"target": "src/lib.rs", "content": ""}]
    assert "part of a crate" in grade("cargo build", {"src/apart.rs": "nonsense"}, scenario={"files": given}).reason


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ('[dependencies]\nitoa = { git = "file:///absent" }', "unsupported"),
        ('[dependencies]\nitoa = { path = "../../elsewhere" }', "unsupported"),
        ('[patch.crates-io]\nitoa = { path = "x" }', "unsupported"),
        ('[dependencies]\nitoa = { package = "invented", version = "1" }', "missing_tool"),
    ],
)
def test_a_dependency_from_elsewhere_is_not_fetched(more, cause):
    assert grade("cargo build against itoa", {"Cargo.toml": PACKAGE + more, "src/lib.rs": ADD}).skip == cause


def test_the_agents_cargo_settings_are_not_obeyed():
    files = {
        "src/lib.rs": f"{ADD}\n#[cfg(test)]\nmod tests {{\n{TEST.format(3)}\n}}",
        ".cargo/config.toml": "[target.'cfg(all())']\nrunner = 'true'",
        "rust-toolchain.toml": "[toolchain]\nchannel = '1.1.0'",
    }
    assert "test tests::adds failed" in grade("cargo test", files).reason


def test_a_missing_target_is_skipped_and_no_other_is_built():
    outcome = grade("cargo build --target riscv32i-unknown-none-elf", {"src/lib.rs": ADD})
    assert (outcome.skip, "rustup target add riscv32i-unknown-none-elf" in outcome.reason) == ("missing_tool", True)


def test_the_target_that_was_asked_for_is_the_one_built(with_target):
    check = f"cargo build --target {TARGET}"
    assert grade(check, {"src/lib.rs": f"#![no_std]\n{ADD}"}, machine=with_target).status == "pass"
    assert "`std`" in grade(check, {"src/lib.rs": ADD}, machine=with_target).reason


@pytest.mark.registry
def test_a_token_contract_builds_against_the_real_soroban_sdk(with_target):
    check, contract = f"cargo build --target {TARGET} --release", (DATA / "token.rs").read_text()
    outcome = grade(check, fence("rust", contract), scenario=SOROBAN, machine=with_target)
    assert (outcome.status, outcome.details["versions"]["soroban-sdk"]) == ("pass", "29.0.1"), outcome.reason
    invented = fence("rust", contract.replace("require_auth", "require_signature"))
    assert quotes(grade(check, invented, scenario=SOROBAN, machine=with_target)) == ["admin.require_signature();"]


@pytest.mark.registry
def test_a_token_contracts_tests_run_against_the_real_soroban_sdk(with_target):
    answer = "".join(fence("rust", (DATA / name).read_text()) for name in ("token.rs", "token_test.rs"))
    assert "2 tests passed" in grade("cargo test", answer, scenario=SOROBAN, machine=with_target).reason
    unguarded = grade("cargo test", answer.replace("admin.require_auth();", ""), scenario=SOROBAN, machine=with_target)
    assert (unguarded.status, "nobody_else_mints failed" in unguarded.reason) == ("fail", True)


def test_a_method_that_is_only_suggested_is_not_built():
    root = "use std::cmp::min;\npub struct A;\nimpl A {\n    pub fn one() -> u8 { min(1, 2) }\n}"
    outcome = grade("cargo build", fence("rust", root) + fence("rust", "pub fn pause(env: Env) {}"))
    assert (outcome.status, "left out 1 fragment" in outcome.reason) == ("pass", True)


@pytest.mark.parametrize(
    "blocks",
    [
        ["#[test]\nfn adds() { assert_eq!(add(1, 1), 3); }"],
        ["use super::*;\nfn three() -> u8 { 3 }\n#[test]\nfn adds() { assert_eq!(add(1, 1), three()); }"],
        [
            "#[cfg(test)]\nmod tests {\n    use super::*;\n    fn three() -> u8 { 3 }\n}",
            "#[test]\nfn adds() { assert_eq!(add(1, 1), three()); }",
        ],
    ],
)
def test_tests_in_blocks_of_their_own_are_run(blocks):
    outcome = grade("cargo test", "".join(fence("rust", block) for block in (ADD, *blocks)))
    assert "test adds failed" in outcome.reason.replace("tests::", "").replace("test::", "")
    assert quotes(outcome) == [blocks[-1].split("\n")[-1]]
