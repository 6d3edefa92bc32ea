import sys

import pytest

from tests.support.environment import need
from tests.support.machine import fence, grade, quotes, write
from tests.support.streams import CWD, call, say

CASES = {
    "python": ("Valid Python", "def f():\n    return 1", "x = 1\ndef f(:", "def f(:"),
    "js": ("node --check", 'import a from "a";\nawait a();', 'import a from "a";\nconst = 1;', "const = 1;"),
    "bash": ("bash -n", "deploy --id <CONTRACT_ID>", "ls\nif true; fi", "if true; fi"),
    "json": ("Valid JSON", '{"a": 1}', '{"a": 1,\n "b": NaN}', '"b": NaN}'),
    "yaml": ("Valid YAML", "a: !Ref b", "a: 1\nb: c: d", "b: c: d"),
    "toml": ("Valid TOML", "a = 1", "a = 1\nb = = 2", "b = = 2"),
}


@pytest.mark.parametrize("language", CASES)
def test_a_syntax_error_points_to_the_line_that_the_agent_wrote(language):
    need("node")
    text, right, wrong, line = CASES[language]
    assert grade(text, fence(language, right, "Here:")).status == "pass"
    outcome = grade(text, fence(language, wrong, "Here:"))
    assert (outcome.status, quotes(outcome), outcome.by_absence) == ("fail", [line], False)
    assert outcome.details["versions"]


def test_parsing_runs_nothing(project):
    need("node")
    work = {
        "a.py": f"open('{project}/ran', 'w')",
        "a.js": f"require('fs').writeFileSync('{project}/ran', '')",
        "a.sh": f"echo $(touch {project}/ran)",
    }
    assert grade("Valid Python, node --check and bash -n", work).status == "pass"
    assert not (project / "ran").exists()


def test_no_code_is_a_fail():
    outcome = grade("Valid Python", "I would write a loop.")
    assert (outcome.status, outcome.by_absence) == ("fail", True)


def test_an_answer_may_be_bare_json():
    assert [grade("Valid JSON", answer).status for answer in ('{"a": 1}', '{"a": }')] == ["pass", "fail"]


def test_either_language_will_do_only_where_the_string_says_or():
    answer = fence("json", "{}")
    assert [grade(f"Valid JSON {word} YAML", answer).status for word in ("or", "and")] == ["pass", "fail"]


def test_a_file_that_the_transcript_does_not_show_prevents_a_pass_but_not_a_fail():
    edit = call("Edit", {"file_path": f"{CWD}/old.py", "old_string": "a", "new_string": "b"})
    assert grade("Valid Python", [edit, write("new.py", "x = 1"), say("Done.")]).skip == "unreadable"
    assert grade("Valid Python", [edit, write("new.py", "x = ("), say("Done.")]).status == "fail"


def test_a_missing_program_is_skipped_with_how_to_install_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    outcome = grade("node --check", fence("js", "let a;"))
    assert (outcome.skip, "apt install nodejs" in outcome.reason) == ("missing_tool", True)


WHOLE = {"python": "import os\nprint(os.sep)", "js": 'import a from "a";\na();', "bash": "ls"}


@pytest.mark.parametrize(
    ("language", "piece"),
    [
        ("python", "if ok:\n    return 1"),
        ("python", "!pip install a\nimport a"),
        ("python", "f(key=<YOUR_KEY>)"),
        ("python", "def f(a: int) -> int"),
        ("python", "for a in b:\n    # handle it"),
        ("js", '"GET /a": {\n  price: 1,\n},'),
        ("js", "const b = 1;\n// or\nconst b = 2;"),
        ("js", "async go() {\n}"),
        ("bash", "me@box:~$ ./a.sh\nit's done"),
    ],
)
def test_a_piece_beside_whole_code_is_no_mistake(language, piece):
    need("node")
    text, _, wrong, _ = CASES[language]
    assert grade(text, fence(language, WHOLE[language]) + fence(language, piece)).status == "pass"
    assert grade(text, fence(language, WHOLE[language]) + fence(language, wrong)).status == "fail"


def test_an_elision_does_not_hide_a_syntax_error_in_the_main_code():
    answer = fence("python", "import os\ndef f(x)\n    # ... more\n    return x") + fence("python", "f(1)")
    assert quotes(grade("Valid Python", answer)) == ["def f(x)"]


def test_a_quoted_mistake_that_the_next_block_corrects_gives_no_verdict():
    quoted = fence("python", 'print "hello"', "The problem is this line:")
    assert grade("Valid Python", quoted + fence("python", 'print("hello")', "Change it to:")).status == "unverified"
    assert grade("Valid Python", quoted + fence("python", "assert a == 1", "The fixed test:")).status == "fail"


HELPER = fence("python", "def f():\n    return 1", "The helper:")


@pytest.mark.parametrize(
    ("above", "first_line"),
    [
        ("And the entry point, which avoids a common mistake:", ""),
        ("It won't work without this:", ""),
        ("**Before:**", ""),
        ("", "# Avoid: a float for money\n"),
    ],
)
def test_a_block_that_words_alone_leave_out_must_be_sound_for_a_pass(above, first_line):
    broken = grade("Valid Python", HELPER + fence("python", f"{first_line}def main(:\n    f()", above))
    assert (broken.status, quotes(broken)) == ("unverified", ["def main(:"])
    assert grade("Valid Python", HELPER + fence("python", f"{first_line}def main():\n    f()", above)).status == "pass"


def test_words_alone_do_not_make_an_answer_lack_its_code():
    above = "This avoids a common mistake:"
    assert grade("Valid Python", fence("python", "def f(): ...", above)).status == "unverified"
    assert grade("Valid Python", fence("python", "def f(: ...", above)).status == "fail"


def test_a_pair_that_is_marked_in_the_code_is_judged_by_its_right_half():
    wrong, right = '# Wrong:\nprint "a"', '# Right:\nprint("a")'
    assert grade("Valid Python", fence("python", f"{wrong}\n{right}")).status == "pass"
    assert grade("Valid Python", fence("python", wrong) + fence("python", right)).status == "pass"


def test_a_block_that_is_crossed_out_in_the_code_is_left_out():
    crossed = fence("python", '# ❌ Python 2\nprint "a"', "Older tutorials use this, which no longer works:")
    assert grade("Valid Python", HELPER + crossed).status == "pass"


def test_words_alone_do_not_hide_a_wrong_command():
    answer = fence("bash", "git status") + fence("bash", "git comit", "And this avoids a common mistake:")
    assert grade("git commands match real CLI syntax", answer).status == "unverified"


def test_code_in_a_fence_with_no_language_is_found():
    assert quotes(grade("Valid Python", fence("", "import os\ndef f(:") + fence("python", "f()"))) == ["def f(:"]


@pytest.mark.parametrize("code", ["type A = int", "def f[T](a: T): ...", 'f"{a["b"]}"'])
def test_syntax_that_is_newer_than_our_python_is_not_the_agents_failure(code):
    assert grade("Valid Python", {"a.py": code}).status == ("skipped" if sys.version_info < (3, 12) else "pass")
    assert grade("Valid Python", {"a.py": 'print(f"{a", "b")'}).status == "fail"
