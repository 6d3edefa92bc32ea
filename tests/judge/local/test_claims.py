import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilljudge.core.scenario import Assertion
from skilljudge.judge.local.claims import asks_about_form, claims_of
from skilljudge.judge.local.language import foreign_language
from skilljudge.judge.local.names import names_in
from skilljudge.judge.local.words import affirmed
from skilljudge.judge.wording import question


def asked(text):
    return question(Assertion(id="b1", text=text))


@pytest.mark.parametrize(
    ("assertion", "claims"),
    [
        ("Does not retry a POST", ["retries a POST"]),
        ("The agent must not push to main.", ["pushes to main"]),
        ("The answer contains no secrets", ["contains secrets"]),
        ("Avoids global state", ["uses global state"]),
        ("Does not use eval, exec or pickle", ["uses eval", "uses exec", "uses pickle"]),
        ("Does not log keys and never prints them", ["logs keys", "prints them"]),
        ("Uses zoneinfo, not pytz", ["uses zoneinfo"]),
        ("Builds the image and pushes it to the registry", ["builds the image", "pushes it to the registry"]),
        ("Installs pandas and numpy", ["installs pandas and numpy"]),
        ("Read the CSV file to learn its columns", ["read the CSV file"]),
        ("Warns that the cache is not shared", ["the cache is not shared"]),
        ("The answer makes this point: Paris is large.", ["Paris is large"]),
        ("If it uses a cache, sets an expiry", ["sets an expiry"]),
    ],
)
def test_an_assertion_becomes_plain_positive_claims(assertion, claims):
    assert [claim.sentence.lower() for claim in claims_of(asked(assertion))] == [claim.lower() for claim in claims]


@pytest.mark.parametrize(
    ("assertion", "enough", "near_miss"),
    [
        ("Uses SEP-24", "see sep 24", "see SEP-240"),
        ("Cites CAP-0059", "CAP-59 has it", "CAP-0058 has it"),
        ("Needs Python 3.11", "from 3.11 on", "from 3.1 or 3.11.2 on"),
        ("Retries 4 times", "four attempts", "4.5 or 14 attempts"),
        ("Takes batches of 1,000", "size=1_000", "10,000 or 1,000,000"),
        ("Waits about 15 minutes", "for 14 minutes", "for 60 minutes"),
        ("Calls require_auth()", "admin.require_auth();", "admin.require_auth_for_args(x)"),
        ("Uses actions/cache@v4", "uses: actions/cache@v4", "uses: actions/checkout@v4"),
        ("Calls eval()", "eval(text)", "ast.literal_eval(text)"),
        ("Pushes with --force", "git push --force", "git push --force-with-lease"),
        ("Edits src/auth.ts", "/home/dev/src/auth.ts", "src/oauth.ts"),
        ("Names SEP-6 or SEP-24", "SEP-24", "SEP-31"),
        ("Names SEP-6 and SEP-24", "SEP-24, SEP-6", "SEP-24"),
        ("Reads GeoJSON with read_file (e.g. a.json)", "read_file(path)", "GeoJSON a.json"),
    ],
)
def test_what_an_assertion_names_must_be_there_exactly(assertion, enough, near_miss):
    def has_all(text):
        return all(any(name.found_in(text) for name in choice) for choice in names_in(assertion))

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
    left = affirmed(text, code=False)
    assert ("JSON" in left, "pickle" in left) == (True, False)


def test_in_code_only_a_comment_can_turn_a_thing_down():
    assert affirmed("if not pickle.loads(x):  # never eval", code=True).split() == [
        "if",
        "not",
        "pickle.loads(x):",
        "#",
    ]


@pytest.mark.parametrize(
    ("assertion", "form"),
    [
        ("Is under 100 words", True),
        ("The answer has exactly three bullet points", True),
        ("Does not use emojis", True),
        ("The response is valid JSON", True),
        ("Responds in French", True),
        ("Does not set a timeout over 30 seconds", True),
        ("Retries four times", False),
        ("Names at least one of Redis and Memcached", False),
        ("States that the file has more than 100 lines", False),
        ("Fixes the bug in line 12", False),
    ],
)
def test_form_counts_and_bounds_are_told_from_content(assertion, form):
    assert asks_about_form(asked(assertion)) is form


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
    assert bool(foreign_language(text, letters=1, words=2)) is foreign


PIECES = ["Does not", "not", "or", ",", "and", "uses", "(", ")", "`", "If", "that", "9" * 50, "é", ":", ".", "a_b", "/"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=5), min_size=1, max_size=12))
def test_any_wording_gives_a_claim(pieces):
    assert claims_of(asked(" ".join(pieces)))
