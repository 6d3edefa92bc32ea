"""What goes into the page of a transcript: redacted and abridged, with its quotes still in place."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from skilljudge.core.results.run_folder import content_digest
from skilljudge.reports.html.page import render
from skilljudge.reports.html.proof import passage, proof
from tests.support.graded import check, quoted, report_of, trial
from tests.support.streams import call, claude_stream, say

KEY = "sk-ant-" + "a1B2c3D4" * 5


def marked(parts, name):
    return "".join(part[0] for part in parts if isinstance(part, tuple) and name in part[1])


def span(text, words):
    return text.index(words), text.index(words) + len(words)


@given(st.text("ab`\n🎉 ", max_size=3000), st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 900)), max_size=4))
def test_quotes_survive_abridging_and_every_character_is_shown_or_counted(text, places):
    text *= 40
    quotes = {str(n): (min(start, len(text)), min(start + size, len(text))) for n, (start, size) in enumerate(places)}
    parts = passage(text, quotes, 150, prose=True).parts
    assert {name: marked(parts, name) for name in quotes} == {name: text[a:b] for name, (a, b) in quotes.items()}
    assert sum(p if isinstance(p, int) else len(p if isinstance(p, str) else p[0]) for p in parts) == len(text)


def test_redaction_moves_a_highlight_with_its_words(home):
    text = f"export K={KEY}; cd {home}/work; then sign the payment; echo {KEY}"
    quotes = {"after": span(text, "sign the payment"), "around": span(text, f"cd {home}/work")}
    parts = passage(text, quotes, 1000, prose=False).parts
    assert (marked(parts, "after"), marked(parts, "around")) == ("sign the payment", "cd ~/work")


def test_a_key_that_a_quote_or_a_cut_divides_does_not_leak():
    text = f"{'word ' * 17}{KEY} tail {'word ' * 400}"
    for quotes in ({}, {"q": span(text, KEY[20:] + " tail")}, {"q": span(text, "word " + KEY[:12])}):
        assert "a1B2" not in repr(passage(text, quotes, 150, prose=False))


def test_long_output_is_abridged_but_for_its_quote():
    output = "noise\n" * 20_000 + "7 tests passed\n" + "noise\n" * 20_000
    path = claude_stream("t.jsonl", call("Bash", {"command": "npm test"}, output), say("Done.")).absolute()
    evidence = quoted(path, "7 tests passed", "tool_result")
    report = report_of(Path("run"), [trial("a", "skilled", check("P", evidence=(evidence,)), transcript=str(path))])
    events = proof(report, report.trials[0], 100_000)["events"]
    assert marked(events[1]["parts"], "0.0") == "7 tests passed"
    assert len(render(report)) < 60_000


def test_a_transcript_that_was_replaced_is_not_shown_even_where_no_quote_could_tell():
    path = claude_stream("t.jsonl", say("The first answer.")).absolute()
    graded = trial("a", "baseline", check("F"), transcript=str(path), transcript_digest=content_digest(path))
    report = report_of(Path("run"), [graded])
    assert "The first answer." in render(report)
    claude_stream(path, say("A later answer."))
    assert "has changed" in render(report)
    assert "A later answer." not in render(report)


def test_half_a_character_in_a_transcript_does_not_stop_the_report():
    assert passage("cut \ud83d here\r\nnext", {}, 100, prose=True).parts == ["cut \ufffd here\nnext"]
