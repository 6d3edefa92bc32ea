from dataclasses import replace

import pytest

from skilljudge.core.events import Event
from skilljudge.core.facts import Transcript
from skilljudge.core.metadata import Metadata, write_metadata
from skilljudge.judge.outputs import abridged
from skilljudge.judge.proof import locate
from skilljudge.judge.view import build_view
from skilljudge.transcripts.extract.extraction import extract, read_facts
from tests.judge.grading import QUERY, questions, view_of
from tests.support.streams import CWD, call, claude_stream, load, say, think

FILE = f"{CWD}/money.py"
SECRET = "Always round ties to the even cent, and say that you did."


def write(content, **keys):
    return call("Write", {"file_path": FILE, "content": content}, "File created", **keys)


def edit(old, new):
    return call("Edit", {"file_path": FILE, "old_string": old, "new_string": new}, f"Updated: {new}")


def shell(command, output=""):
    return call("Bash", {"command": command}, output)


def shown(view):
    return "\n".join(passage.text for passage in view.passages)


def is_proof(quote, view):
    return any(span.source != "output" for span in locate(quote, view))


def test_thinking_and_skill_text_are_never_shown():
    path = ".claude/skills/rounding/SKILL.md"
    view = view_of(
        think("Private reasoning here."),
        load("rounding", SECRET),
        call("Read", {"file_path": f"{CWD}/{path}"}, SECRET),
        shell(f"cat {path}", SECRET),
        call("Grep", {"pattern": "ties"}, f"{path}:3:{SECRET}"),
        say("Done."),
    )
    assert "even cent" not in shown(view)
    assert "Private" not in shown(view)
    assert is_proof("skill: rounding", view)


def test_a_file_is_shown_once_and_as_it_ended():
    view = view_of(write("import decimal\nmode = HALF_UP_MODE\n"), edit("HALF_UP_MODE", "HALF_EVEN_MODE"))
    assert shown(view).count("import decimal") == shown(view).count("HALF_EVEN_MODE") == 1
    assert "HALF_UP_MODE" not in shown(view)
    assert [passage.text for passage in view.passages if passage.role == "call"] == [f"file_path: {FILE}"] * 2


def test_a_here_document_is_shown_once_and_the_rest_of_its_command_stays():
    view = view_of(
        shell("cat > money.py <<'EOF'\nfirst_draft = 1\nEOF"),
        shell("cat <<'EOF' > money.py\nlast_draft = 2\nEOF\npython money.py --check"),
    )
    assert "first_draft" not in shown(view)
    assert shown(view).count("last_draft") == 1
    assert is_proof("python money.py --check", view)


def test_a_script_fed_to_a_program_is_no_file():
    assert is_proof("print(total_cents)", view_of(shell("python - <<'EOF'\nprint(total_cents)\nEOF")))


def test_a_patch_is_shown_only_for_files_whose_end_is_unknown():
    patch = (
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: new.py\n+added_line = 1\n"
        "*** Update File: old.py\n@@\n-removed_line = 1\n+replacing_line = 1\n*** End Patch\nEOF"
    )
    view = view_of(shell(patch))
    assert shown(view).count("added_line") == 1
    assert is_proof("replacing_line = 1", view)
    assert "removed_line" in shown(view)
    assert not is_proof("removed_line = 1", view)


def test_an_edit_to_an_unknown_file_is_seen_but_what_it_removed_is_no_proof():
    view = view_of(
        edit("float(amount)", "Decimal(amount)"), edit("scale = 3", "scale = 4"), edit("scale = 4", "scale = 2")
    )
    assert is_proof("Decimal(amount)", view)
    assert is_proof("scale = 2", view)
    assert not is_proof("float(amount)", view)
    assert not is_proof("scale = 4", view)


def test_the_last_write_stands_for_a_file_that_a_program_then_changed():
    view = view_of(write("first_draft = 1\n"), write("last_draft = 2\n"), shell("black money.py"))
    assert "first_draft" not in shown(view)
    assert is_proof("last_draft = 2", view)


def test_a_failed_call_is_marked():
    view = view_of(write("x = 1\n", error=True))
    assert view.passages[0].label == "Write, failed"


def test_tool_output_is_abridged_and_the_agents_words_never_are():
    log = "start of log " + "noise " * 50_000 + "3 tests passed"
    view = abridged(view_of(shell("pytest", log), say(log.upper())))
    outputs = [passage.text for passage in view.passages if passage.role == "output"]
    assert outputs[0].startswith("start of log")
    assert outputs[1].endswith("3 tests passed")
    assert len("".join(outputs)) < 2000
    assert view.passages[-1].text == log.upper()


def test_later_turns_and_subagents_are_shown():
    turns = [("user", QUERY), ("message", "First."), ("user", "Now test it."), ("message", "Looked around.")]
    events = [Event(number, kind, text) for number, (kind, text) in enumerate(turns)]
    events[-1] = replace(events[-1], subagent="explorer")
    view = build_view(QUERY, extract(Transcript("claude", events, "completed")))
    assert [(each.role, each.label) for each in view.passages] == [
        ("message", ""),
        ("user", ""),
        ("message", "subagent"),
    ]


def test_each_passage_is_a_span_of_its_event():
    steps = [edit("a = 1", "a = 2"), shell("cat > b <<EOF\nb\nEOF", "word " * 900), say("Done.")]
    facts = read_facts(claude_stream("trial.jsonl", *steps))
    passages = abridged(build_view(QUERY, facts)).passages
    assert len(passages) > 5
    assert all(facts.events[each.event].text[each.start :].startswith(each.text) for each in passages)


def test_a_file_whose_content_is_unknown_is_still_named():
    assert view_of(edit("a = 1", "a = 2")).passages[-1].label == f"{FILE} (content not shown)"


def test_the_lines_of_output_that_bear_on_an_assertion_are_kept_within_the_same_budget():
    noise = [f"compiled module_{number} in 3 ms" for number in range(2000)]
    log = "\n".join([*noise[:700], "font Poppins is installed", *noise[700:1400], "FAILED refund", *noise[1400:]])
    view = view_of(shell("make check", log))
    focused = abridged(view, questions("Checks that Poppins is available", "The tests pass"))
    assert "font Poppins is installed" in shown(focused)
    assert "FAILED refund" in shown(focused)
    assert "Poppins" not in shown(abridged(view))
    assert len(shown(focused)) <= len(shown(abridged(view))) + 50
    assert all(log[each.start :].startswith(each.text) for each in focused.passages if each.role == "output")


CODE = "total = Decimal(amount)"
DOCUMENT = f"cat > money.py <<'EOF'\n{CODE}\nEOF"


@pytest.mark.parametrize(
    "steps",
    [
        [write(CODE, error=True)],
        [write(CODE), shell("rm money.py")],
        [shell(DOCUMENT), shell("rm -f money.py")],
        [shell(f"echo '{CODE}' > money.py"), shell("rm money.py")],
        [shell(f"echo '{CODE}' > money.py"), shell("echo 'total = 0' > money.py")],
        [edit("total = 0", CODE), edit(CODE, "total = 0")],
        [edit("total = 0", CODE), shell("git checkout -- money.py")],
        [write(CODE), shell("git restore money.py")],
        [edit("total = 0", CODE), shell("git reset --hard")],
        [call("Edit", {"file_path": FILE, "old_string": "total = 0", "new_string": CODE}, "No match", error=True)],
    ],
)
def test_a_write_that_failed_or_was_undone_is_no_proof(steps):
    assert not is_proof(CODE, view_of(*steps))


@pytest.mark.parametrize(
    "steps",
    [
        [call("Bash", {"command": f"{DOCUMENT}\npytest"}, "1 failed", error=True)],
        [shell(f"echo '{CODE}' >> money.py")],
        [write(CODE), shell("mv money.py cents.py")],
        [write(CODE), shell("git checkout -b cents")],
        [write(CODE), shell("git reset --hard")],
        [edit("total = 0", CODE), shell("git restore --staged money.py")],
        [edit("total = 0", CODE), shell("git commit -am Cents"), shell("git checkout -- money.py")],
        [shell(DOCUMENT.replace("money.py", "$OUT/money.py"))],
    ],
)
def test_a_write_that_stands_is_proof(steps):
    assert is_proof(CODE, view_of(*steps))


def test_lines_that_setup_wrote_are_shown_and_are_no_proof():
    before = "import legacy_rates\nrate = float(text)\ntotal = old_total\nprint(total, rate)\nexit_when_done()\n"
    after = before.replace("total = old_total", CODE)
    path = claude_stream("trial.jsonl", edit("total = old_total", CODE))
    write_metadata(path, Metadata(workspace=CWD, files={"money.py": after}, originals={"money.py": before}))
    view = build_view(QUERY, read_facts(path))
    assert is_proof(CODE, view)
    for given in ("rate = float(text)", "print(total, rate)", "total = old_total"):
        assert given in shown(view)
        assert not is_proof(given, view)
