import json
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from skilljudge.core.errors import FatalError, InputError
from tests.support.routing import CHARTS, FILL, PDF, RAIN, routed, write_corpus
from tests.support.server import ScriptedModel

POINTS = [PDF | {"vector": [1, 0]}, CHARTS | {"vector": [0, 50]}]


def by_keyword(texts):
    vectors = [[int(word in text.lower()) for word in ("pdf", "chart", "rain")] for text in texts]
    return 200, {"data": [{"index": index, "embedding": vector} for index, vector in enumerate(vectors)][::-1]}


class Embeddings(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.script.log(path=self.path, body=body)
        status, reply = self.server.answer(body["input"])
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    with ScriptedModel(handler=Embeddings) as served:
        served.server.answer = by_keyword
        monkeypatch.setenv("OPENAI_BASE_URL", f"{served.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy-key")
        yield served


def selected(**case):
    return routed(write_corpus(FILL | case, candidates=POINTS))["results"][0]["selected"]


def test_given_vectors_rank_by_angle_and_not_by_length():
    assert selected(queryVector=[4, 3]) == ["pdf-forms", "charts"]
    assert selected(queryVector=[4e200, 3e200]) == ["pdf-forms", "charts"]
    assert selected(queryVector=[4, 3], minSimilarity=0.7) == ["pdf-forms"]
    assert selected(queryVector=[-1, 0], minSimilarity=0) == []


def test_rules_and_boosts_apply_to_vectors_too():
    assert selected(queryVector=[1, 0.9], boosts={"charts": 10}) == ["charts", "pdf-forms"]
    assert selected(queryVector=[1, 0.4], boosts={"charts": 20}) == ["pdf-forms"]
    assert selected(queryVector=[1, 0], routes=[{"matchAny": "sign", "skills": "charts"}]) == ["charts", "pdf-forms"]


def test_a_key_in_the_environment_selects_no_model(endpoint):
    with pytest.raises(InputError, match="embedding:MODEL"):
        routed(write_corpus(FILL), router="embedding")
    assert endpoint.requests == []


def test_the_configs_model_is_asked_only_by_its_router_and_where_vectors_lack(endpoint):
    Path("skilljudge.toml").write_text('[routing]\nembedding_model = "small"\n')
    routed(write_corpus(FILL))
    routed(write_corpus(FILL | {"queryVector": [1, 0]}, candidates=POINTS), router="embedding")
    assert endpoint.requests == []
    assert routed(write_corpus(FILL, candidates=POINTS), router="embedding")["passed"] == 1
    assert [(sent["path"], sent["body"]["model"]) for sent in endpoint.requests] == [("/v1/embeddings", "small")]


def test_a_vector_is_bought_once_for_each_model(endpoint, cli):
    assert cli("route", write_corpus(FILL), "--router", "embedding:a").returncode == 0
    assert routed(write_corpus(FILL, RAIN), router="embedding:a")["passed"] == 2
    routed("cases.json", router="embedding:b")
    assert [len(sent["body"]["input"]) for sent in endpoint.requests] == [3, 1, 4]


def test_throttling_is_retried(endpoint):
    endpoint.server.answer = lambda texts: (429, {}) if len(endpoint.requests) == 1 else by_keyword(texts)
    assert routed(write_corpus(FILL), router="embedding:a")["passed"] == 1


def test_a_text_that_is_refused_breaks_only_its_own_case(endpoint):
    refusal = 400, {"error": {"message": "input is too long"}}
    endpoint.server.answer = lambda texts: refusal if RAIN["task"] in texts else by_keyword(texts)
    report = routed(write_corpus(FILL, RAIN), router="embedding:a")
    assert (report["passed"], report["errors"], report["negative_rejection"]) == (1, 1, None)


@pytest.mark.parametrize(
    "vectors", [[], [[1]], [[0, 0]] * 3, [None] * 3, ["AAAA"] * 3, [[1, 0], [1, 0], [0, 0, 1]]], ids=str
)
def test_garbled_vectors_are_never_a_correct_rejection(endpoint, vectors):
    endpoint.server.answer = lambda _: (200, {"data": [{"embedding": vector} for vector in vectors]})
    report = routed(write_corpus(RAIN), router="embedding:a")
    assert (report["errors"], report["negative_rejection"]) == (1, None)


def test_a_refused_key_stops_the_command(endpoint):
    endpoint.server.answer = lambda _: (401, {"error": {"message": "bad key sk-dummy-key"}})
    with pytest.raises(FatalError, match=r"refused.*\[key\]"):
        routed(write_corpus(FILL), router="embedding:a")


def test_a_missing_key_is_named():
    with pytest.raises(InputError, match="OPENAI_API_KEY is not set"):
        routed(write_corpus(FILL), router="embedding:a")
