import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilljudge.checks.code.excerpts import is_introduced_as_wrong
from skilljudge.checks.code.layout import lay_out
from tests.support.machine import facts_of, fence, write
from tests.support.streams import call, say


def laid_out(work):
    project = lay_out(facts_of(work))
    left_out = {kind: count for (_, kind), count in project.left_out.items() if count}
    return {path: source.text.strip() for path, source in project.sources.items()}, left_out


def test_the_last_version_of_a_named_block_wins():
    steps = [say(fence("ts", f"// a.ts\nexport const a = {value};")) for value in (1, 2)]
    assert laid_out(steps) == ({"a.ts": "// a.ts\nexport const a = 2;"}, {})


def test_a_file_on_disk_wins_over_what_the_answer_shows_of_it():
    steps = [write("src/a.ts", "export const a = 1;"), say(fence("ts", "// a.ts\nexport const a = 2;"))]
    assert laid_out(steps) == ({"src/a.ts": "export const a = 1;"}, {"fragments": 1})


def test_a_changed_function_does_not_replace_its_whole_file():
    whole = '// a.ts\nimport x from "./x";\nfunction a() {}\nfunction b() {}'
    assert laid_out(fence("ts", whole) + fence("ts", "// a.ts\nfunction b() { x(); }")) == (
        {"a.ts": whole},
        {"fragments": 1},
    )


def test_a_block_to_add_goes_at_the_end_of_its_file():
    files, _ = laid_out(fence("ts", "// a.ts\nconst a = 1;") + fence("ts", "// a.ts\nconst b = a;", "Then add:"))
    assert files == {"a.ts": "// a.ts\nconst a = 1;\n// a.ts\nconst b = a;"}


@pytest.mark.parametrize(
    "code", ["go();\n// ...", ".addMemo(memo)", "fee: 100,", "} else {", "go({ ... })", "return a;"]
)
def test_a_fragment_is_left_out_and_counted(code):
    assert laid_out(fence("ts", code)) == ({}, {"fragments": 1})


def test_the_only_module_is_kept_though_it_elides_a_detail():
    files, left_out = laid_out(fence("ts", 'import a from "./a";\nif (a) {\n  // ...\n}'))
    assert (list(files), left_out) == (["block-1.ts"], {})


def test_only_the_wrong_half_of_a_pair_is_left_out():
    files, _ = laid_out(fence("ts", "// ❌ Wrong\nconst a = bad();\n// ✅ Right\nconst a = good();"))
    assert files == {"block-1.ts": "// ✅ Right\nconst a = good();"}


@pytest.mark.parametrize(
    ("words", "wrong"),
    [
        ("**Wrong:**", True),
        ("❌ The old way", True),
        ("Don't do this:", True),
        ("This no longer works:", True),
        ("Instead of:", True),
        ("Before\nThe code as it was:", True),
        ("Don't forget the import:", False),
        ("To avoid a race, write:", False),
        ("What was wrong\nHere is the file:", False),
        ("That no longer works, so use this:", False),
        ("Before you start", False),
    ],
)
def test_the_words_above_a_block_may_mark_it_as_wrong(words, wrong):
    assert is_introduced_as_wrong(words) == wrong


def test_jsx_in_an_unnamed_typescript_block_is_tsx():
    assert list(laid_out(fence("typescript", "export const A = () => <p>a</p>;"))[0]) == ["block-1.tsx"]
    assert list(laid_out(fence("typescript", 'export const a = <T>(b: T) => "<p></p>";'))[0]) == ["block-1.ts"]


def test_scratch_files_and_installed_code_are_not_the_project():
    scratch = call("Write", {"file_path": "/tmp/try.py", "content": "x"})
    assert list(laid_out([scratch, write("a.py", "y"), write("node_modules/a/a.js", "z")])[0]) == ["a.py"]


def test_a_name_cannot_lead_out_of_the_project():
    assert list(laid_out(fence("python", "# ../../a.py\nx = 1"))[0]) == ["a.py"]


PIECES = [
    "```ts\n",
    "```python\n",
    "```\n",
    "// a.ts\n",
    "const a = 1;\n",
    "a();\n",
    "// ...\n",
    "\n",
    "## b.py\n",
    "> ",
    "é",
]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_every_line_of_the_project_is_found_in_the_transcript(answer):
    facts = facts_of(answer)
    for source in lay_out(facts).sources.values():
        for number, line in enumerate(source.text.split("\n"), 1):
            assert line.strip() in source.evidence(facts.events, number).quote
