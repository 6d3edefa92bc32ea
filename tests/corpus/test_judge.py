import json
from functools import cache

from skilljudge.core.scenario import Assertion, Question
from skilljudge.judge.outputs import abridged
from skilljudge.judge.prompts import Prompts
from skilljudge.judge.proof import locate
from skilljudge.judge.view import build_view
from skilljudge.judge.wording import question
from skilljudge.transcripts.extract.extraction import read_facts

facts_of = cache(read_facts)


def streams(corpus):
    """Each real Claude stream, with its query where that is known."""
    suite = corpus / "real-suite"
    for path in sorted((suite / "transcripts").glob("*/*.jsonl")):
        yield path, json.loads((suite / "scenarios" / path.parent.name / f"{path.stem}.json").read_text())["query"]
    for path in sorted((corpus / "transcripts" / "claude-stream").glob("*.jsonl")):
        yield path, "Do the task."


def test_under_15_percent_of_the_raw_bytes_is_sent_and_nothing_the_agent_wrote_is_dropped(corpus):
    prompts, raw, sent = Prompts(), 0, 0
    asked = [Question(f"b{n}", "reads the data file " * 6, read_by="wording") for n in range(4)]
    for path, query in streams(corpus):
        facts = facts_of(path)
        view = abridged(build_view(query, facts), asked)
        transcript = prompts.transcript(query, view.passages, "whole")
        assertions = prompts.assertions(asked, {}, "whole", view)
        raw += path.stat().st_size
        sent += len(prompts.system() + transcript + assertions)
        written = [event.text for event in facts.events if event.kind == "message"]
        written += [file.content or "" for file in facts.files.values() if file.authored]
        assert all(text.strip() in transcript for text in written), path
    assert 0.05 < sent / raw < 0.15


def test_lines_that_agents_wrote_are_found_in_another_form(corpus):
    tried = 0
    for path, query in streams(corpus):
        view = build_view(query, facts_of(path))
        lines = [line for passage in view.passages if passage.own for line in passage.text.splitlines()]
        for line in [line for line in lines if len(set(filter(str.isalpha, line.split()))) > 4][::7]:
            tried += 1
            assert locate("  ".join(line.lower().split()), view), line
    assert tried > 50


def test_most_quotes_that_a_model_wrote_are_refused(corpus):
    views = {f"{path.parent.name}/{path.stem}": build_view(query, facts_of(path)) for path, query in streams(corpus)}
    rows = [json.loads(line) for line in (corpus / "real-suite" / "model-quotes.jsonl").read_text().splitlines()]
    located = [row for row in rows if locate(row["quote"], views[row["scenario"]])]
    print(f"{len(located)} of {len(rows)} quotes are located")
    assert 0 < len(located) < len(rows) / 2


def test_stellars_prohibitions_are_told_from_its_requirements(corpus):
    files = (corpus / "stellar" / "evals" / "scenarios").rglob("*.json")
    texts = [text for file in files for text in json.loads(file.read_text())["expected_behavior"]]
    forbidding = [text for text in texts if question(Assertion(id="b1", text=text)).forbids]
    assert len(texts) == 75
    assert forbidding == [text for text in texts if text.startswith(("Does not", "No ", "The answer contains no"))]
