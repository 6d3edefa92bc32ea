import json

import pytest

from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.results.cache import Cache
from skilljudge.core.skills.model import Skill
from skilljudge.lint.snippets.check import check_snippets
from tests.support.environment import need
from tests.support.machine import fence, npm_registry

WRONG = 'const a: number = "one";'


@pytest.fixture
def check(project):
    need("tsc")
    folder = project / "skills" / "shop"
    folder.mkdir(parents=True)

    def run(text, record=False, **settings):
        (folder / "SKILL.md").write_text(f"---\nname: shop\ndescription: Use it to pay.\n---\n{text}")
        return check_snippets([Skill("shop", "", folder)], Config(**settings), Cache(None), record)

    return run


def flagged(findings):
    """The lines of Markdown that the errors point to."""
    return [f.path.read_text().split("\n")[f.line - 1].strip() for f in findings if f.level == "error"]


def test_an_error_has_its_markdown_file_and_line(check):
    text = (
        f"1. Step\n\n   ```ts\n   const b = 1;\n   {WRONG}\n   ```\n"
        + fence("python", "def f(:")
        + fence("toml", "a = = 1")
    )
    assert flagged(check(text)) == [WRONG, "def f(:", "a = = 1"]


def test_fragments_are_passed_over_and_hide_nothing(check):
    fragments = [
        ("ts", ".addMemo(memo)"),
        ("ts", "await client.send(items.map((item) => item.id));"),
        ("ts", 'import { a } from "./elsewhere";\nconst b = 1;\nconst b = 2;'),
        ("python", "return total"),
        ("python", "client = Client(<your key>)"),
        ("json", '{"items": [...]}'),
        ("json", '{"a": 1}  // a comment'),
        ("bash", "$ deploy\nDone (3 s)"),
        ("yaml", "a: {{ value }}: b"),
        ("rust", "let a: u8 = env.get();"),
    ]
    assert flagged(check("".join(fence(*block) for block in [*fragments, ("ts", WRONG)]))) == [WRONG]


def test_marked_blocks_are_skipped(check):
    marked = [
        fence("ts", WRONG, "<!-- skilljudge: skip -->"),
        fence("ts ignore", WRONG),
        fence("ts", f"// ❌\n{WRONG}"),
    ]
    assert check("".join(marked)) == []


def test_a_preamble_finds_what_an_undeclared_name_hides(check, project, monkeypatch, tmp_path):
    types = {"index.d.ts": "export class Client { quote(): { fee: number } }"}
    (project / "shop.ts").write_text('import * as Shop from "shop";\ndeclare const client: Shop.Client;')
    text = fence("ts", "client.quote().cost;") + fence(
        "ts", 'import gone from "gone";\nconst client = 1;\nclient.toFixed();'
    )
    with npm_registry({"shop": types, "@types/node": {"index.d.ts": ""}}) as (url, _):
        monkeypatch.setenv("npm_config_registry", url)
        monkeypatch.setenv("SKILLJUDGE_DATA", str(tmp_path / "data"))
        assert flagged(check(text)) == []
        findings = check(text, snippets={"preambles": {"shop": "shop.ts"}})
    assert flagged(findings) == ["client.quote().cost;"]
    assert "the registry has no gone" in findings[-1].message


def test_a_broken_preamble_is_an_error(check, project):
    (project / "shop.ts").write_text("declare const client: Unknown;")
    assert flagged(check(fence("ts", "client.a;"), snippets={"preambles": {"*": "shop.ts"}})) == [
        "declare const client: Unknown;"
    ]


def test_whole_rust_is_built(check):
    need("cargo")
    need("bwrap")
    findings = check(
        fence("rust", "fn main() {\n    let _: u8 = true;\n}") + fence("rust", "use big_sdk::A;\nstruct B(A);")
    )
    assert flagged(findings) == ["let _: u8 = true;"]
    assert "1 Rust block with crates not built" in findings[-1].message


@pytest.mark.registry
def test_a_rust_preamble_has_blocks_built_against_its_crates(check, project):
    need("cargo")
    (project / "shop.rs").write_text("use itoa::Buffer;\n")
    text = fence("rust", "fn a() { Buffer::new().format(1); }") + fence("rust", "fn b() { Buffer::new().print(1); }")
    assert flagged(check(text, snippets={"preambles": {"*": "shop.rs"}})) == ["fn b() { Buffer::new().print(1); }"]


def test_only_new_errors_fail_once_the_old_are_recorded(check):
    assert flagged(check(fence("ts", WRONG), record=True)) == []
    assert flagged(check(fence("ts", "const c: string = 1;") + fence("ts", WRONG))) == ["const c: string = 1;"]
    assert flagged(check(fence("ts", WRONG) * 2)) == [WRONG]


def test_a_missing_compiler_is_a_note_and_loses_no_record(check, project, monkeypatch, tmp_path):
    check(fence("ts", WRONG), record=True)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("SKILLJUDGE_DATA", str(tmp_path / "data"))
    assert {finding.level for finding in check(fence("ts", WRONG), record=True)} == {"note"}
    assert len(json.loads((project / "known-snippet-errors.json").read_text())["errors"]) == 1


def test_a_damaged_record_is_refused(check, project):
    (project / "known-snippet-errors.json").write_text("[]")
    with pytest.raises(InputError, match="no record of known errors"):
        check("")
