import gzip
import json
import re

import pytest

from skilljudge.core.errors import InputError
from skilljudge.transcripts import read
from skilljudge.transcripts.read import NotATranscript, find_transcripts, read_transcript
from tests.transcripts.samples import SAMPLES, STREAMS, lines, save

ROWS = SAMPLES["claude"][1]
SAVED = {
    "byte-order mark": lambda rows: lines(rows).encode("utf-8-sig"),
    "PowerShell redirect": lambda rows: lines(rows).replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda rows: lines(rows).replace("\n", "\n\n \n").encode(),
    "standard error": lambda rows: (
        "[warn] slow\n" + lines(rows).replace("\n", '\nError: {"type": "error"}\n')
    ).encode(),
    "unended standard error": lambda rows: lines(rows).replace("\n", "\nloading...").encode(),
    "pretty-printed": lambda rows: lines(rows, indent=2).encode(),
    "one list": lambda rows: json.dumps(rows, indent=1).encode(),
    "comments and trailing commas": lambda rows: json.dumps(rows, indent=1).replace("\n]", ", // end\n]").encode(),
    "a comma before the last brace": lambda rows: (lines(rows)[:-2] + ",}\n").encode(),
    "numbers as text": lambda rows: re.sub(r": (\d+)([,}])", r': "\1"\2', lines(rows)).encode(),
    "repeated": lambda rows: lines(row for row in rows for _ in range(2)).encode(),
    "gzipped": lambda rows: gzip.compress(lines(rows).encode()),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(project, how):
    for name in STREAMS:
        rows = SAMPLES[name][1]
        for saved in (project / "мой run.jsonl", project / "run.txt"):
            saved.write_bytes(SAVED[how](rows))
            assert read_transcript(saved) == read_transcript(save(project / "clean.jsonl", rows)), name


def test_an_unknown_event_is_kept(project):
    events = read_transcript(save(project / "a.jsonl", [*ROWS, {"type": "novelty", "n": 1}])).events
    assert (events[-1].kind, events[-1].text) == ("unknown", '{"type":"novelty","n":1}')


def test_half_a_surrogate_pair_does_not_reach_an_event(project):
    (path := project / "a.json").write_text('[{"role": "assistant", "content": "cut \\ud83d"}]')
    assert read_transcript(path).final_answer.encode() == b"cut ?"


def test_a_document_that_was_cut_off_gives_what_it_has(project):
    (path := project / "a.json").write_text(lines(SAMPLES["atif"][1])[:-40])
    transcript = read_transcript(path)
    assert (transcript.ending, sum(event.kind == "tool_call" for event in transcript.events)) == ("interrupted", 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lines(ROWS[:2]) + '{"type": "assistant", "mess\n' + lines(ROWS[2:]), "a.jsonl:3: broken JSON"),
        (lines(ROWS[:2]) + 'ext": "lost"}]}}\n' + lines(ROWS[2:]), "a.jsonl:3: broken JSON"),
        ("claude: command not found\n", "a.jsonl:1: holds no JSON"),
        ('{"type": "novelty"}\n', "a.jsonl:1: its events are in no format"),
        ('{"schema_version": "ATIF-v2.0", "steps": []}', "a.jsonl: is ATIF-v2.0"),
        (lines(SAMPLES["openai chat"][1] + [{"messages": []}]), "holds 2 conversations"),
        ('{"type": ' + "[" * 100_000, "nested deeper than the limit"),
        (lines(ROWS).replace('"pay"', "[" * 300 + "]" * 300), "nested deeper than the limit"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_an_error_with_its_place_and_cause(project, text, message):
    (path := project / "a.jsonl").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message) as raised:
        read_transcript(path)
    assert not isinstance(raised.value, NotATranscript)


def test_a_file_that_unpacks_past_the_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr(read, "MAX_TRANSCRIPT_BYTES", 2**20)
    (path := project / "a.jsonl.gz").write_bytes(gzip.compress(b" " * 2**22))
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MB"):
        read_transcript(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", '{"query": "Pay."}'), ("a.md", "<!-- skilljudge baseline 1 -->\n# Pay"), ("a.log", "started\n")],
)
def test_a_file_that_is_plainly_something_else_is_no_transcript(project, name, text):
    (project / name).write_text(text)
    with pytest.raises(NotATranscript):
        read_transcript(project / name)


@pytest.mark.parametrize("text", [f"Like so:\n```json\n{lines(ROWS)}```", '{"total": 3}', "[1] A note", '{"a": '])
def test_an_answer_may_hold_json(project, text):
    (path := project / "a.md").write_text(text, encoding="utf-8")
    transcript = read_transcript(path)
    assert (transcript.format, transcript.final_answer, transcript.blind_spots) == ("answer", text, {"tool_events"})


def test_a_folder_gives_its_transcripts_and_counts_the_rest(project):
    wanted = ["a/1.jsonl", "a/2.jsonl.gz", "b.md", "orphan/subagents/agent-1.jsonl"]
    others = ["README.md", ".DS_Store", "a/1.meta.json", "a/1/subagents/agent-1.jsonl", "run.json", "shot.png"]
    for name in wanted + others:
        save(project / name, [])
    (project / "a" / "loop").symlink_to(project)
    files, passed_over = find_transcripts([project, project / "b.md"])
    assert (sorted(files), passed_over) == ([project / name for name in wanted], len(others))
