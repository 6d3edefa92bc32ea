"""A real Ray cluster of two nodes on loopback."""

import json
import tempfile
from pathlib import Path

import pytest

from skilljudge.core.config import load_config
from skilljudge.pipeline.cluster import pack_value, scenario_files, suite_files, unpack_files, unpack_value
from skilljudge.suites.project import Project
from tests.pipeline.test_resuming import start, wait_until
from tests.support.agents import put, put_skill
from tests.support.environment import missing, need
from tests.support.streams import claude_stream, load, say
from tests.support.suite import GOOD, scenario

# It proves what reached it by putting that in its answer, and notes each start where the test can see it.
AGENT = """
import os, sys, time
from pathlib import Path

with open(sys.argv[1], "a") as starts:
    starts.write("started\\n")
time.sleep(1)
skill = Path(os.environ["AGENT_SKILLS"], "money", "SKILL.md").read_text().split()[-1]
facts = f"{Path('data/in.txt').read_text()} {skill} {os.environ.get('WHOSE')}"
print(Path(sys.argv[2]).read_text().replace("FACTS", facts), end="")
"""


@pytest.fixture
def suite(judge, project):
    put_skill(Path("skills"), "money", body="skill-text")
    put(Path("data/in.txt"), "fixture-text")
    put(Path("agent/agent.py"), AGENT)
    claude_stream("agent/stream.jsonl", load("money"), say(f"{GOOD} FACTS\n```python\nprint(1)\n```"))
    arguments = ["-S", "agent/agent.py", str(put(project.parent / "starts")), "agent/stream.jsonl"]
    put(
        Path("skilljudge.toml"),
        'agent = "bot"\njudge = "openai:judge"\nsandbox = "none"\n'
        f'[agents.bot]\nprogram = "python"\nargs = {json.dumps(arguments)}\npass_env = ["WHOSE"]\n',
    )
    scenario(files=["data"], machine_checkable=["Generated Python has valid syntax"])
    return project.parent / "starts"


@pytest.fixture
def cluster(monkeypatch):
    need("ray")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # read on import; it keeps Ray to loopback
    try:
        from ray.cluster_utils import Cluster
    except ImportError:
        missing("ray")
    monkeypatch.setenv("WHOSE", "workers")
    node = {"num_cpus": 2, "object_store_memory": 80 * 2**20, "node_ip_address": "127.0.0.1"}
    with tempfile.TemporaryDirectory() as folder:  # pytest's folders are too deep for a socket's name
        monkeypatch.setenv("RAY_TMPDIR", folder)
        nodes = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
        try:
            second = nodes.add_node(**node)
            monkeypatch.setenv("RAY_ADDRESS", nodes.address)
            yield nodes, second
        finally:
            nodes.shutdown()


def comparable(trial):
    return trial["scenario"], trial["arm"], trial["trial"], trial["status"], trial["checks"]


def test_a_sweep_that_loses_a_node_gets_every_trial_exactly_once(suite, cluster, cli, monkeypatch):
    local = json.loads(cli("run", "--trials", 12, "--json").stdout)["trials"]
    put(suite)
    monkeypatch.setenv("WHOSE", "commands")
    process = start("run", "--trials", 12, "--executor", "ray", "--out", "out", "--json")
    wait_until(lambda: len(suite.read_text().split()) >= 7 or process.poll() is not None)
    nodes, second = cluster
    nodes.remove_node(second, allow_graceful=False)
    output, errors = process.communicate(timeout=300)

    assert process.returncode == 0, errors
    assert list(map(comparable, json.loads(output)["trials"])) == list(map(comparable, local))
    assert len(Path("out/results.jsonl").read_text().splitlines()) == 12
    assert len(suite.read_text().split()) > 12
    transcripts = list(Path("out/transcripts").rglob("*.jsonl"))
    assert len(transcripts) == 12 and all("fixture-text skill-text workers" in t.read_text() for t in transcripts)

    graded = json.loads(cli("grade", "out", "--executor", "ray", "--json").stdout)["trials"]
    assert {(check["id"], check["status"]) for trial in graded for check in trial["checks"]} == {
        (id, "pass") for id in ("t1", "m1", "b1")
    }

    put_skill(Path("old"), "money", body="earlier-text")
    compared = json.loads(cli("run", "--against", "old", "--executor", "ray", "--json").stdout)["trials"]
    assert "earlier-text" in Path(compared[-1]["transcript"]).read_text()


def test_a_parcel_needs_nothing_of_the_senders_disk(suite, project, tmp_path):
    Path("data/link").symlink_to("in.txt")
    sender = Project(load_config())
    (sent,) = sender.select()
    files = {**suite_files(sender.config, sender.skills), **scenario_files(sent)}
    packed = pack_value((sender.config, sender.skills, sent))
    project.rename(tmp_path / "gone")

    unpack_files(files, tmp_path / "mirror")
    config, (skill,), arrived = unpack_value(packed, tmp_path / "mirror")
    assert "skill-text" in skill.file.read_text() and (config.root / "agent/agent.py").is_file()
    assert (arrived.environment.files[0].source / "link").read_text() == "fixture-text"
    assert not arrived.source.exists()
