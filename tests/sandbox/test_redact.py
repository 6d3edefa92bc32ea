import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilljudge.sandbox.redact import Secrets, redact

SHAPED = ["sk-ant-api03-" + "aB3" * 9, "sk-" + "aB3" * 9, "ghp_" + "aB3" * 12, "AKIA" + "AB34" * 4, "AIza" + "aB3" * 12]
SHAPED += [start + "aB3" * 12 for start in ("ya29.", "ghs_", "github_pat_", "glpat-", "hf_", "npm_", "xoxb-")]
SHAPED += ["ASIA" + "CD34" * 4, ".".join(["eyJ" + "aB3" * 5] * 3)]
SHAPED += ["\n".join(["-----BEGIN EC PRIVATE KEY-----", "aB3" * 20, "-----END EC PRIVATE KEY-----"])]


@pytest.mark.parametrize("key", SHAPED)
def test_a_key_is_known_by_its_shape_even_at_the_start_of_a_line_in_json(key):
    assert json.loads(redact(json.dumps(f"A={key}\n{key}"))) == "A=[redacted]\n[redacted]"


def test_a_key_of_any_shape_is_known_from_the_environment(monkeypatch):
    assert redact("gateway-7f3a") == "gateway-7f3a"
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: gateway-7f3a")
    assert redact("X-Gateway: gateway-7f3a") == "X-Gateway: [redacted]"


def test_ordinary_text_is_left_alone(monkeypatch):
    for name, value in {"OPENAI_API_KEY": "dummy", "MAX_TOKEN_COUNT": "100000000", "KEY_FILE": "/usr/bin/env"}.items():
        monkeypatch.setenv(name, value)
    text = "A dummy task-management-dashboard-2024-edition, 100000000 times, with /usr/bin/env and sk-learn."
    assert redact(text) == text


@pytest.mark.parametrize(
    ("name", "value", "left"),
    [
        ("DB_LOGIN", "correct horse battery", "[redacted]"),
        ("DOOR", "hunter2", "[redacted]"),
        ("HOOK", "https://hooks.example/T1/x9Yq2LmN8pQr4StU", "https://hooks.example/T1/[redacted]"),
        ("DATABASE", "postgres://app:pa55-word@db/ledger", "postgres://app:[redacted]@db/ledger"),
        ("SETTINGS", '{"mode": "strict", "id": "x9Yq2LmN8pQr4StU"}', '{"mode": "strict", "id": "[redacted]"}'),
        ("AWS_REGION", "us-east-1", None),
        ("MY_MODEL", "gpt-5.5-mini", None),
        ("TOOL", "/usr/bin/env", None),
        ("SINCE", "2026-01-01", None),
        ("DEBUG", "true", None),
    ],
)
def test_a_value_given_to_an_agent_is_a_secret_if_it_could_be_one(name, value, left):
    secrets = Secrets()
    secrets.learn_given({name: value})
    assert secrets.scrub(value) == (left or value)


def test_only_the_home_folder_itself_becomes_a_tilde(monkeypatch):
    monkeypatch.setenv("HOME", "/root")
    assert redact(r"/root/a, /root. \n/root /rooted /var/root /root.txt") == r"~/a, ~. \n~ /rooted /var/root /root.txt"


def test_a_long_key_that_a_stream_cut_in_two_cannot_be_put_together():
    key = "maker-prefix-" + "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    secrets = Secrets()
    secrets.learn({"API_KEY": key})
    for cut in range(len(key)):
        assert key not in secrets.scrub(key[:cut]) + secrets.scrub(key[cut:])


@given(st.text(), st.text('abn1"\\é/', min_size=4), st.text())
def test_json_stays_valid_and_loses_the_secret(before, middle, after):
    key = f"k-{middle}-9z"
    secrets = Secrets()
    secrets.learn({"provider": {"options": {"apiKey": key}}})
    for ascii_only in (True, False):
        assert key not in json.loads(redact(secrets.scrub(json.dumps(before + key + after, ensure_ascii=ascii_only))))
