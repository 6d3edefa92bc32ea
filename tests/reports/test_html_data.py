"""What goes into the page of a transcript: redacted, with its quotes still in place."""

from dataclasses import replace
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from skilljudge.core.events import Event
from skilljudge.core.results.run_folder import content_digest
from skilljudge.reports.html.page import render
from skilljudge.reports.html.proof import proof
from skilljudge.reports.html.transcript import passage, selected, shown
from tests.support.graded import check, quoted, report_of, trial
from tests.support.streams import call, claude_stream, say

KEY = "sk-ant-" + "a1B2c3D4" * 5


def marked(found):
    return [found.text[start:end] for start, end in found.spans]


def span(text, words):
    return text.index(words), text.index(words) + len(words)


@given(st.text("ab`\n🎉 ", max_size=3000), st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 900)), max_size=4))
def test_quotes_survive_abridging(text, places):
    text *= 40
    spans = [(min(start, len(text)), min(start + size, len(text))) for start, size in places]
    assert marked(passage(text, spans, 150)) == [text[start:end] for start, end in spans]


def test_redaction_moves_a_highlight_with_its_words_and_a_selection_back(home):
    text = f"export K={KEY};\r\n cd {home}/work; then sign\r\nthe payment; echo {KEY}"
    quotes = ["sign\r\nthe payment", f"cd {home}/work"]
    assert marked(passage(text, [span(text, quote) for quote in quotes])) == ["sign\nthe payment", "cd ~/work"]
    event = Event(0, "message", text)
    assert [selected(event, *span(shown(text), shown(quote))).quote for quote in quotes] == quotes


def test_a_key_that_a_quote_or_a_cut_divides_does_not_leak():
    text = f"{'word ' * 17}{KEY} tail {'word ' * 400}"
    for spans in ([], [span(text, KEY[20:] + " tail")], [span(text, "word " + KEY[:12])]):
        assert "a1B2" not in passage(text, spans, 150).text


def test_output_that_does_not_fit_is_abridged_but_for_its_quote_and_the_answer_stays_whole():
    output, answer = "noise\n" * 20_000 + "7 tests passed\n" + "noise\n" * 20_000, "Done. " * 500
    path = claude_stream("t.jsonl", call("Bash", {"command": "npm test"}, output), say(answer)).absolute()
    evidence = quoted(path, "7 tests passed", "tool_result")
    report = report_of(Path("run"), [trial("a", "skilled", check("P", evidence=(evidence,)), transcript=str(path))])
    found = proof(report, report.trials[0], 10_000)
    [quote], texts = found["checks"][0]["quotes"], [event["text"] for event in found["events"]]
    assert (texts[1][quote["start"] : quote["end"]], texts[2]) == ("7 tests passed", answer)
    assert len(texts[1]) < 10_000 and "characters do not fit" in texts[1]


def test_a_quote_is_found_again_in_a_copy_that_redaction_has_shifted():
    path = claude_stream("t.jsonl", say("In ~/work, sign it.")).absolute()
    evidence = replace(quoted(path, "sign it"), start=40, end=47)
    fields = {"transcript": str(path), "transcript_digest": content_digest(path)}
    report = report_of(Path("run"), [trial("a", "baseline", check("P", evidence=(evidence,)), **fields)])
    [quote] = proof(report, report.trials[0])["checks"][0]["quotes"]
    assert (quote["start"], quote["end"]) == (11, 18)


def test_a_transcript_that_was_replaced_is_not_shown_even_where_no_quote_could_tell():
    path = claude_stream("t.jsonl", say("The first answer.")).absolute()
    graded = trial("a", "baseline", check("F"), transcript=str(path), transcript_digest=content_digest(path))
    report = report_of(Path("run"), [graded])
    assert "The first answer." in render(report)
    claude_stream(path, say("A later answer."))
    assert "has changed" in render(report)
    assert "A later answer." not in render(report)


def test_half_a_character_in_a_transcript_does_not_stop_the_report():
    assert passage("cut \ud83d here\r\nnext", []).text == "cut \ufffd here\nnext"
