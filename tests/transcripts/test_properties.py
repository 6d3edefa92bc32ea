"""No file gives a traceback: it is read, or refused with a sentence."""

import copy
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilljudge.core.errors import InputError
from skilljudge.reports.transcript import show_document
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.extract.skill_text import skill_text_events
from skilljudge.transcripts.formats.atif import to_atif
from tests.support.streams import call, claude_stream
from tests.transcripts.samples import SAMPLES, STREAMS, lines

ODD_VALUES = (
    None,
    True,
    -1,
    1e308,
    10**30,
    "",
    "x\x00",
    "{",
    [],
    [None],
    [[]],
    ["a"],
    {},
    {"type": []},
    [{"type": {}}],
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["type", "role", "content", "x"]), inner)
    ),
    max_leaves=10,
)
SHELL_WORDS = "cat cp mv rm cd sed -n -i tee echo printf find bash -c for do done a/SKILL.md skills/x/ * $x x= é"
SHELL_MARKS = [
    ">",
    ">>",
    "<",
    "<<E",
    "\nE\n",
    "<<<",
    "|",
    "&&",
    "||",
    ";",
    "(",
    ")",
    "$(",
    "{",
    "}",
    "'",
    '"',
    "''",
    "\\",
]


def use(path, data):
    """Everything that is done with a transcript. Returns its facts, or None if it was refused."""
    path.write_bytes(data)
    try:
        facts = read_facts(path)
    except InputError as error:
        assert error.path == path
        return None
    json.dumps([show_document(facts), to_atif(facts.transcript)], ensure_ascii=False).encode()
    assert [event.number for event in facts.events] == list(range(len(facts.events)))
    assert skill_text_events(facts) <= set(range(len(facts.events)))
    return facts


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_cut_anywhere_inside_a_line_is_interrupted(project, name):
    data = lines(SAMPLES[name][1]).encode()
    for size in random.Random(name).sample(range(len(data) - 1), 150):
        facts = use(project / "a.jsonl", data[:size])
        if name in STREAMS or b"\n" not in data[size - 1 : size + 1]:
            assert facts.transcript.ending == "interrupted", size


@pytest.mark.parametrize("name", SAMPLES)
def test_reordered_rows_are_read(project, name):
    rows, chance = SAMPLES[name][1], random.Random(name)
    for _ in range(20):
        assert use(project / "a.jsonl", lines(chance.sample(rows, len(rows))).encode())


@pytest.mark.parametrize("name", SAMPLES)
def test_a_value_of_any_type_in_any_field_is_read_or_refused(project, name):
    rows, chance = copy.deepcopy(SAMPLES[name][1]), random.Random(name)
    for holder, key in list(places(rows)):
        kept = holder[key]
        for holder[key] in chance.sample(ODD_VALUES, 4):
            use(project / "a.jsonl", lines(rows).encode())
        holder[key] = kept


@given(values=st.lists(JSON, max_size=4), suffix=st.sampled_from([".json", ".jsonl", ".md"]))
def test_arbitrary_json_is_read_or_refused(project, values, suffix):
    use(project / f"a{suffix}", "\n".join(map(json.dumps, values)).encode())


@given(data=st.binary(max_size=40), opening=st.sampled_from([b"", b'{"', b"\x1f\x8b", b"\xff\xfe"]))
def test_arbitrary_bytes_are_read_or_refused(project, data, opening):
    use(project / "a.jsonl", opening + data)


def test_any_shell_command_is_read(project):
    chance = random.Random(0)
    for _ in range(100):
        scripts = [
            " ".join(chance.choices(SHELL_WORDS.split() + SHELL_MARKS, k=chance.randint(1, 8))) for _ in range(30)
        ]
        path = claude_stream(project / "a.jsonl", *(call("Bash", {"command": script}, "out") for script in scripts))
        assert [command.command for command in use(path, path.read_bytes()).commands] == scripts
