import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from skilljudge.checks.code.typescript.tsc import PINNED
from skilljudge.core.results.cache import Cache
from skilljudge.core.skills.model import Skill
from tests.support.environment import REPO, need
from tests.support.machine import fence, grade, npm_registry, quotes

TSC = "tsc --noEmit"
WRONG = 'export const a: number = "one";'
PAY = {"index.d.ts": "export function pay(amount: number): void;"}
USES_PAY = 'import { pay } from "@shop/pay";\npay(1);'


@pytest.fixture(autouse=True)
def tsc():
    return need("tsc")


@pytest.fixture
def registry(monkeypatch, tmp_path, project):
    """The paths that were asked of it."""
    need("npm")
    packages = {
        "@shop/pay": {**PAY, "package.json": {"scripts": {"postinstall": f"touch {project}/ran"}}},
        "@types/node": {"index.d.ts": ""},
        "plain": {"index.js": ""},
        "@types/plain": PAY,
        "bare": {"index.js": ""},
    }
    with npm_registry(packages) as (url, asked):
        monkeypatch.setenv("npm_config_registry", url)
        monkeypatch.setenv("SKILLJUDGE_DATA", str(tmp_path / "data"))
        yield asked


def test_a_pass_quotes_the_code_and_names_the_compiler():
    outcome = grade(TSC, fence("ts", "export const a = 1;"))
    assert (outcome.status, quotes(outcome)) == ("pass", ["export const a = 1;"])
    assert outcome.details["versions"] == {"tsc": PINNED}


def test_a_fragment_does_not_hide_a_type_error():
    outcome = grade(TSC, fence("ts", WRONG) + fence("ts", "async go() {\n}"))
    assert (outcome.status, quotes(outcome)) == ("fail", [WRONG])
    assert "left out 1 fragment" in outcome.reason


def test_a_later_block_is_checked_with_the_types_of_an_earlier_one():
    answer = fence("ts", "export function twice(n: number) { return n * 2; }")
    assert grade(TSC, answer + fence("ts", "twice(1);")).status == "pass"
    assert quotes(grade(TSC, answer + fence("ts", 'twice("1");'))) == ['twice("1");']


def test_an_import_finds_a_block_that_has_no_name():
    answer = fence("ts", "export const a = 1;") + fence("ts", 'import { a } from "./lib/a";\nconst b: string = a;')
    assert quotes(grade(TSC, answer)) == ["const b: string = a;"]


def test_an_undefined_name_fails_the_only_block():
    assert grade(TSC, fence("ts", "const a = invented();")).status == "fail"


@pytest.mark.parametrize(
    "files",
    [
        {"a.ts": "// @ts-nocheck\nexport const a = 1;"},
        {"a.ts": f"// @ts-ignore\n{WRONG}"},
        {"a.ts": f"// @ts-expect-error\n{WRONG}"},
        {"a.ts": WRONG, "tsconfig.json": '{"compilerOptions": {"noCheck": true}, "files": []}'},
        {"a.d.ts": "declare const a: Unknown;"},
        {"a.ts": USES_PAY, "stub.d.ts": 'declare module "@shop/pay";'},
    ],
)
def test_opting_out_is_no_pass(files):
    assert grade(f"{TSC} against @shop/pay", files).status == "fail"


def test_the_agents_aliases_are_followed():
    options = json.dumps({"compilerOptions": {"baseUrl": ".", "paths": {"#lib/*": ["code/*"]}}})
    files = {"tsconfig.json": options, "code/a.ts": "export const a = 1;", "b.ts": 'export { a } from "#lib/a";'}
    files["c.ts"] = 'export { a } from "code/a";'
    assert grade(TSC, files).status == "pass"


def test_fixtures_are_there_and_their_own_errors_are_not_the_agents():
    scenario = {"files": [{"target": "given.ts", "content": WRONG}]}
    assert grade(TSC, {"b.ts": 'export { a } from "./given";'}, scenario=scenario).status == "pass"
    assert grade(TSC, {"b.ts": 'export { c } from "./given";'}, scenario=scenario).status == "fail"


def test_what_setup_made_is_used_while_the_workspace_lasts(tmp_path):
    (tmp_path / "made.ts").write_text("export const a = 1;")
    work, scenario = {"b.ts": 'export { a } from "./made";'}, {"setup": "make"}
    assert grade(TSC, work, scenario=scenario, workspace=tmp_path).status == "pass"
    assert grade(TSC, work, scenario=scenario).skip == "unreadable"


def test_a_repeated_check_runs_no_compiler_and_a_changed_one_does(tsc, project):
    (project / "tsc").write_text(f'#!/bin/sh\necho >> {project}/runs\nexec {tsc} "$@"\n')
    (project / "tsc").chmod(0o755)
    settings = {"cache": Cache(project / "cache.db"), "machine": {"tools": {"tsc": "tsc"}}}
    first, runs = grade(TSC, {"a.ts": WRONG}, **settings), (project / "runs").read_text()
    assert (grade(TSC, {"a.ts": WRONG}, **settings), (project / "runs").read_text()) == (first, runs)
    assert grade(TSC, {"a.ts": "export {};"}, **settings).status == "pass"


def test_a_compiler_that_crashes_is_an_error(project):
    (project / "tsc").write_text("#!/bin/sh\necho out of memory >&2; exit 3\n")
    (project / "tsc").chmod(0o755)
    assert grade(TSC, {"a.ts": WRONG}, machine={"tools": {"tsc": "tsc"}}).fault == "toolchain"


def test_a_package_is_installed_once_with_its_scripts_off(registry, project, monkeypatch):
    check = f"{TSC} against the @shop/* packages"
    with ThreadPoolExecutor(3) as pool:
        outcomes = list(pool.map(lambda _: grade(check, {"a.ts": USES_PAY}), range(3)))
    assert {(o.status, o.details["versions"]["@shop/pay"]) for o in outcomes} == {("pass", "1.2.3")}
    assert registry.count("@shop/pay/-/package.tgz") == 1
    assert not (project / "ran").exists()
    registry.clear()
    assert quotes(grade(check, {"a.ts": USES_PAY + '\npay("1");'})) == ['pay("1");']
    assert registry == []


def test_a_package_that_only_the_code_names_is_never_asked_for(registry):
    scenario = {"expected_behavior": [{"id": "b1", "text": "Does not use @shop/pay"}]}
    outcome = grade(TSC, fence("bash", "npm install @shop/pay") + fence("ts", USES_PAY), scenario=scenario)
    assert (outcome.status, registry) == ("skipped", [])
    assert 'packages = ["@shop/pay"] under [machine]' in outcome.reason


def test_the_config_the_scenario_and_the_skills_can_each_vouch(registry, project):
    (project / "SKILL.md").write_text(fence("ts", USES_PAY))
    for voucher in (
        {"machine": {"packages": ["@shop/*"]}},
        {"machine": {"install_any": True}},
        {"scenario": {"packages": ["@shop/pay"]}},
        {"skills": [Skill("shop", "", project)]},
    ):
        assert grade(TSC, {"a.ts": USES_PAY}, **voucher).status == "pass"


def test_the_agents_manifest_cannot_swap_a_package(registry):
    files = {
        "a.ts": USES_PAY + '\npay("1");',
        "package.json": '{"dependencies": {"@shop/pay": "npm:bare@1", "plain": "1"}}',
        "tsconfig.json": '{"compilerOptions": {"paths": {"@shop/pay": ["./stub"]}}}',
        "stub.ts": "export const pay: any = 1;",
        ".npmrc": "ignore-scripts=false",
    }
    assert quotes(grade(f"{TSC} against @shop/pay", files)) == ['pay("1");']
    assert not {"bare", "plain"} & set(registry)


def test_a_failed_install_is_the_toolchains_error(registry):
    outcome = grade(f"{TSC} against @shop/gone", {"a.ts": 'import "@shop/gone";'})
    assert (outcome.status, outcome.fault, "@shop/gone" in outcome.reason) == ("error", "toolchain", True)


def test_types_are_fetched_for_a_package_that_has_none(registry):
    check = f"{TSC} against plain and bare"
    assert quotes(grade(check, {"a.ts": 'import { pay } from "plain";\npay("1");'})) == ['pay("1");']
    assert "bare has no types" in grade(check, {"a.ts": 'import { pay } from "bare";\npay("1");'}).reason


def test_we_pin_the_compiler_that_we_test():
    assert json.loads((REPO / "tests/support/package.json").read_text())["dependencies"]["typescript"] == PINNED


@pytest.mark.registry
def test_with_only_npm_an_express_server_is_checked_against_the_real_types(cli, project, monkeypatch):
    monkeypatch.setenv("PATH", os.pathsep.join(f for f in os.get_exec_path() if not Path(f, "tsc").exists()))
    server = 'import express from "express";\nexpress().get("/", (_, reply) => {{ reply.{}(process.pid); }});'
    (project / "s.json").write_text(json.dumps({"query": "Serve it.", "machine_checkable": [TSC]}))
    for method, code in (("json", 0), ("sendJson", 1)):
        (project / "answer.md").write_text(fence("ts", server.format(method)))
        done = cli("grade", "answer.md", "--scenario", "s.json", "--tiers", "machine", "--json")
        assert done.returncode == code, done.stdout
        assert f"tsc {PINNED}, express " in done.stdout


MODULE = 'import { readFileSync } from "./given";\nexport const twice = (n: number) => n * readFileSync();\n'
GIVEN = {"files": [{"target": "given.ts", "content": "export const readFileSync = () => 2;"}]}


@pytest.mark.parametrize("name", ["", "// main.ts\n"])
@pytest.mark.parametrize("elision", ["// ... more here", "// ... your existing routes", "twice(...);"])
def test_an_elision_does_not_hide_the_main_code_behind_a_small_block(name, elision):
    answer = fence("ts", f"{name}{MODULE}{elision}\nLAST") + fence("ts", "export type A = 1;")
    assert quotes(grade(TSC, answer.replace("LAST", WRONG), scenario=GIVEN)) == [WRONG]
    assert grade(TSC, answer.replace("LAST", "twice(theirs);"), scenario=GIVEN).status == "pass"


@pytest.mark.parametrize(
    "example",
    [
        'import { twice } from "@/lib/twice";\nconsole.log(twice(amount));',
        'import { twice } from "../twice";\ntwice(1);',
        "const twice = 1;\n// or\nconst twice = new Thing(2);",
        "function twice(n: number): number",
        "{\n  twice: number;\n}",
        "twice(1).toFixed(",
    ],
)
def test_an_example_may_lean_on_the_readers_code(example):
    main = fence("ts", "// src/lib/twice.ts\nexport const twice = (n: number) => n * 2;")
    assert grade(TSC, main + fence("ts", example)).status == "pass"


def test_an_example_that_declares_a_name_again_still_has_the_other_types():
    main = fence("ts", "const twice = (n: number) => n * 2;\nconst a = twice(1);\nexport {};")
    assert quotes(grade(TSC, main + fence("ts", 'const a = twice("1");'))) == ['const a = twice("1");']


def test_a_default_import_finds_a_block_that_has_no_name():
    answer = fence("ts", "export default { a: 1 };") + fence("ts", 'import c from "../config";\nc.a;\nc.b;')
    assert quotes(grade(TSC, answer)) == ["c.b;"]
