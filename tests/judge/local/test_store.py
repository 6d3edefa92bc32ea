"""Fetching and converting, with a tiny model of random weights on a hub of our own on loopback."""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from skilljudge.core.config import Config, JudgingConfig
from skilljudge.core.errors import FatalError
from skilljudge.judge.local.convert import ANSWERS
from skilljudge.judge.local.judge import LocalJudge, local_readiness
from skilljudge.judge.local.model import Entailment
from skilljudge.judge.local.store import ModelStore
from tests.support.server import ScriptedModel

pytestmark = pytest.mark.slow

WIDTH = 16


@pytest.fixture(autouse=True)
def checkpoint(project, monkeypatch):
    monkeypatch.setenv("SKILLJUDGE_DATA", str(project / "data"))
    folder = project / "tiny"
    folder.mkdir()
    tokenizer = Tokenizer(models.WordLevel({token: number for number, token in enumerate(ANSWERS)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "model_type": "t5",
        "tie_word_embeddings": False,
        "num_layers": 1,
        "num_decoder_layers": 1,
        "num_heads": 2,
    }
    (folder / "config.json").write_text(json.dumps(config))
    shapes = {"shared": (len(ANSWERS), WIDTH), "lm_head": (len(ANSWERS), WIDTH)}
    for side, kinds in (("encoder", ["SelfAttention"]), ("decoder", ["SelfAttention", "EncDecAttention"])):
        shapes[f"{side}.final_layer_norm"] = (WIDTH,)
        shapes[f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias"] = (32, 2)
        for number, kind in enumerate([*kinds, "DenseReluDense"]):
            shapes[f"{side}.block.0.layer.{number}.layer_norm"] = (WIDTH,)
            for part in "qkvo" if kind in kinds else ("wi_0", "wi_1", "wo"):
                shapes[f"{side}.block.0.layer.{number}.{kind}.{part}"] = (WIDTH, WIDTH)
    chance = np.random.default_rng(0)
    weights = {f"{name}.weight": chance.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    return folder


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.server.heard.append(self.path)
        file = Path("tiny") / self.path.rpartition("/")[2]
        found = self.path.startswith("/our/tiny/") and file.is_file()
        body = file.read_bytes() if found else b""
        self.send_response(200 if found else 404)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        if self.path.endswith("safetensors"):
            self.server.downloading.set()
            self.server.may_finish.wait(120)
        self.wfile.write(body)


@pytest.fixture
def hub(monkeypatch):
    with ScriptedModel(handler=Hub) as served:
        server = served.server
        server.heard, server.downloading, server.may_finish = [], threading.Event(), threading.Event()
        server.may_finish.set()
        monkeypatch.setenv("HF_ENDPOINT", served.url)
        Path("skilljudge.toml").write_text('[judging]\nlocal_model = "our/tiny"\n')
        Path("labels.jsonl").write_text(
            json.dumps({"response": "Use a lock.", "assertion": "Names a lock", "label": 1})
        )
        yield server
        server.may_finish.set()


def using(model):
    return Config(judging=JudgingConfig(local_model=model))


def test_the_first_use_fetches_the_model_with_progress_and_later_ones_need_no_hub(cli, hub):
    first = cli("calibrate", "labels.jsonl", "--json")
    assert json.loads(first.stdout)["unjudged"] == 0
    assert "model.safetensors: 100%" in first.stderr
    assert not list(Path("data").rglob("*.safetensors"))
    hub.heard.clear()
    again = cli("calibrate", "labels.jsonl", "--json", "--no-cache")
    assert (again.stdout, again.stderr, hub.heard) == (first.stdout, "", [])


def test_a_failed_download_stops_the_run_with_a_way_out(cli, hub):
    Path("skilljudge.toml").write_text('[judging]\nlocal_model = "our/other"\n')
    done = cli("calibrate", "labels.jsonl")
    assert (done.returncode, done.stdout) == (3, "")
    assert "our/other could not be downloaded" in done.stderr


def test_ctrl_c_does_not_wait_for_the_download_and_spoils_nothing(cli, hub):
    hub.may_finish.clear()
    with subprocess.Popen([sys.executable, "-m", "skilljudge", "calibrate", "labels.jsonl"]) as process:
        assert hub.downloading.wait(100)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    hub.may_finish.set()
    assert cli("calibrate", "labels.jsonl").returncode == 0


def test_a_folder_serves_as_the_model_and_other_weights_make_another_judge(checkpoint):
    assert local_readiness(using("tiny")).mend
    assert np.isfinite(Entailment(ModelStore(using("tiny")).prepare(), 1).log_odds("yes \ud800", "no"))
    assert local_readiness(using("tiny")).mend is None
    before = LocalJudge(using("tiny")).fingerprint()
    assert LocalJudge(using("tiny")).fingerprint() == before != LocalJudge(Config()).fingerprint()
    (checkpoint / "model.safetensors").write_bytes(b"other")
    assert LocalJudge(using("tiny")).fingerprint() != before


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("config.json", '{"model_type": "bert"}', "not a Flan-T5 model"),
        ("model.safetensors", "cut short", "cannot serve"),
        ("tokenizer.json", None, "has no tokenizer.json"),
    ],
)
def test_an_unusable_checkpoint_is_named_and_leaves_no_model(checkpoint, file, content, complaint):
    (checkpoint / file).write_text(content) if content else (checkpoint / file).unlink()
    store = ModelStore(using("tiny"))
    with pytest.raises(FatalError, match=complaint):
        store.prepare()
    assert not store.prepared
    assert checkpoint.is_dir()


def test_a_damaged_model_says_which_folder_to_delete():
    folder = ModelStore(using("tiny")).prepare()
    shutil.copyfile(folder / "config.json", folder / "model.bin")
    with pytest.raises(FatalError, match=f"Delete {folder}"):
        Entailment(folder, 1)
