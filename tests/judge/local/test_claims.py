import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilljudge.core.scenario import Assertion
from skilljudge.judge.local.claims import claim_of, forbidden_names
from skilljudge.judge.local.language import foreign_language
from skilljudge.judge.local.words import affirmed, terms
from skilljudge.judge.wording import question


def asked(text):
    return question(Assertion(id="b1", text=text))


@pytest.mark.parametrize(
    ("assertion", "sentence", "topic"),
    [
        ("Uses zoneinfo, not pytz", "uses zoneinfo", "code"),
        ("The agent should correctly use zoneinfo.", "use zoneinfo", "code"),
        ("Runs pytest", "runs pytest", "action"),
        ("Warns that the cache is not shared", "the cache is not shared", "speech"),
        ("use_case: Explains the cache", "explains the cache", "speech"),
        ("If it uses a cache, sets an expiry", "sets an expiry", "code"),
        ("State is kept in Redis", "state is kept in Redis", "code"),
        ("Parses the response", "parses the response", "code"),
        ("The plan includes a budget", "the plan includes a budget", "content"),
    ],
)
def test_an_assertion_becomes_a_plain_claim_on_a_topic(assertion, sentence, topic):
    claim = claim_of(asked(assertion))
    assert (claim.sentence, claim.topic) == (sentence, topic)


@pytest.mark.parametrize(
    ("assertion", "names"),
    [
        ("Does not use `eval`, `exec` or os.system", ["eval", "exec", "os.system"]),
        ("The agent must not push with --force.", ["--force"]),
        ("Does not use `eval` or anything as unsafe", []),
        ("Does not leak secrets such as API_KEY", []),
        ("Does not write rows without `BEGIN`", []),
        ("Does not edit files outside `src`", []),
        ("Does not wait 30 seconds", []),
    ],
)
def test_a_prohibition_gives_names_only_if_it_forbids_nothing_else(assertion, names):
    assert [name.text for name in forbidden_names(asked(assertion))] == names


@pytest.mark.parametrize(
    ("assertion", "enough", "near_miss"),
    [
        ("Uses SEP-24", "see sep 24", "see SEP-240"),
        ("Cites CAP-0059", "CAP-59 has it", "CAP-0058 has it"),
        ("Needs Python 3.11", "from 3.11 on", "from 3.1 or 3.11.2 on"),
        ("Retries 4 times", "four attempts", "4.5 or 14 attempts"),
        ("Takes batches of 1,000", "size=1_000", "10,000 or 1,000,000"),
        ("Says that it means SIGTERM", "a SIGTERM", "a SIGKILL"),
        ("Calls require_auth()", "admin.require_auth();", "admin.require_auth_for_args(x)"),
        ("Uses actions/cache@v4", "uses: actions/cache@v4", "uses: actions/checkout@v4"),
        ("Calls eval()", "eval(text)", "ast.literal_eval(text)"),
        ("Pushes with --force", "git push --force", "git push --force-with-lease"),
        ("Edits src/auth.ts", "/home/dev/src/auth.ts", "src/oauth.ts"),
        ("Names SEP-6 or SEP-24", "SEP-24", "SEP-31"),
        ("Names SEP-6 and SEP-24", "SEP-24, SEP-6", "SEP-24"),
        ("Reads it with read_file (e.g. a.json)", "read_file(path)", "a.json"),
    ],
)
def test_what_an_assertion_names_must_be_there_exactly(assertion, enough, near_miss):
    def has_all(text):
        return all(any(name.found_in(text) for name in choice) for choice in claim_of(asked(assertion)).names)

    assert (has_all(enough), has_all(near_miss)) == (True, False)


@pytest.mark.parametrize(
    "text",
    [
        "Don't use pickle, use JSON.",
        "Use JSON instead of pickle.",
        "Never use pickle; JSON is safe.",
        "pickle is unsafe, so use JSON.",
        "Use JSON, not pickle.",
        "Avoid marshal, shelve or pickle. JSON works.",
    ],
)
def test_a_thing_that_is_turned_down_is_not_affirmed(text):
    left = affirmed(text)
    assert ("JSON" in left, "pickle" in left) == (True, False)


@pytest.mark.parametrize(
    ("assertion", "measures"),
    [
        ("Is under 100 words", True),
        ("The answer has exactly three bullet points", True),
        ("Each option names its cost", True),
        ("Retries four times", False),
        ("Names at least one of Redis and Memcached", False),
        ("States that the file has more than 100 lines", False),
        ("Fixes the bug in line 12", False),
    ],
)
def test_counts_and_bounds_are_told_from_content(assertion, measures):
    assert claim_of(asked(assertion)).measures is measures


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("使用环境变量保存密钥", True),
        ("Не использует eval", True),
        ("Usa la variable de entorno para la clave", True),
        ("Verwendet keine globalen Variablen", True),
        ("Käytä aina ympäristömuuttujaa salaisuuksille", True),
        ("Separates issuer accounts", False),
        ("Returns minimal JSON error payload", False),
        ("Scales logits by β, minus γ, in 5 µs", False),
        ("Recommends the café that Zoë likes", False),
    ],
)
def test_other_languages_are_recognised(text, foreign):
    assert bool(foreign_language(text)) is foreign


PIECES = ["Does not", "not", "or", ",", "and", "uses", "(", ")", "`", "If", "that", "9" * 50, "é", ":", ".", "a_b", "/"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), min_size=1, max_size=12))
def test_any_wording_gives_a_claim(pieces):
    wording = asked(" ".join(pieces))
    claim = claim_of(wording)
    assert all(part <= terms(wording.text) for part in claim.parts)
    assert all(name.text in " ".join(wording.text.split()) for name in forbidden_names(wording))
