"""Whole tasks through the running service: in a real container, and in bubblewrap behind each provider's SDK."""

import hashlib
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.agents import put
from tests.support.engine import IMAGE
from tests.support.sandbox_providers import KEY, MODAL, Daytona
from tests.support.tasks import SOLVES_LEDGER, copy_task, need_sandbox, new_task
from tests.support.valkyrie import Failed, sandbox_request, serving

pytestmark = pytest.mark.slow

DOCKER = {"type": "docker"}
LOOK_AROUND = "cat /root/instruction.md /root/data/*; ls /skills; grep -rs answer-key /root /tmp /tests /solution; true"
REWARD = "/logs/verifier/reward.txt"


@pytest.fixture(autouse=True)
def sandbox():
    need_sandbox()


@pytest.fixture(params=["daytona", "modal"])
def provider(request, daytona):
    return daytona.provider if request.param == "daytona" else MODAL


def drive_ledger(client, instance, provider, sh):
    """In the contract's order. `sh` stands for the agent."""
    assert client.call("/health")["status"] == "ok"
    assert client.call("/version")["service_name"] == "skilljudge"
    (task_id,) = client.call("/verify-task-ids", dataset="with-skills")["task_ids"]
    asked = client.call("/retrieve-task/", task_id=task_id, dataset="with-skills")
    ready = client.set_up(task_id, instance, provider, "with-skills")
    assert (ready["status"], ready["problem_path"], ready["skills_dir"]) == ("ok", asked["problem_path"], "/skills")
    seen = sh(LOOK_AROUND)
    assert "Round each amount" in seen and "2.345" in seen and "currencies\nrounding" in seen
    assert "answer-key" not in seen

    unsolved = client.evaluate(task_id, instance, provider, "with-skills")
    assert (unsolved["reward"], unsolved["resolved"], unsolved["verifier_error"]) == (0, False, None)
    sh(SOLVES_LEDGER)
    solved = client.evaluate(task_id, instance, provider, "with-skills")
    assert (solved["task_id"], solved["score"], solved["reward"], solved["resolved"]) == ("ledger", 1, 1, True)
    assert solved["verifier_log_tail"] == "the amounts match\n"
    assert client.score({task_id: solved}, "with-skills")["final_score"] == 100
    seen = sh(LOOK_AROUND)
    assert "answer-key-in-the-tests" in seen and "answer-key-in-the-solution" not in seen


def test_a_whole_task_in_a_real_container(engine):
    copy_task()
    with serving(SKILLJUDGE_SERVE_PROVIDERS="docker", SKILLSBENCH_VALKYRIE_DEFAULT_IMAGE=IMAGE) as client:
        image = client.call("/retrieve-task/", task_id="ledger")["source"]["image"]
        with engine.container("--label=io.vals.cbs.managed=true", image=image) as container:
            drive_ledger(client, container, DOCKER, lambda script: engine.docker("exec", container, "sh", "-c", script))
        with engine.container() as other, pytest.raises(Failed, match=r"lacks the label io\.vals\.cbs\.managed=true"):
            client.set_up("ledger", other, DOCKER)
        with pytest.raises(Failed, match="No such container"):
            client.evaluate("ledger", container, DOCKER)


def test_a_whole_task_through_a_providers_sdk(service, machines, provider):
    name, machine = machines.new()
    drive_ledger(service, name, provider, machine.sh)


def test_with_no_provider_it_is_daytona_from_the_headers(service, machines, daytona):
    client = service.with_headers({**service.headers, "x-api-key": KEY, "x-api-url": f"{daytona.url}/api"})
    assert client.set_up("ledger", machines.new()[0], None)["status"] == "ok"


def test_a_dataset_without_skills_leaves_none_even_of_the_images(service, machines, daytona):
    name, machine = machines.new()
    for folder in ("skills", "opt/skills", "root/.claude/skills"):
        put(machine.root / folder / "rounding" / "SKILL.md", "baked in")
    put(Path("manifest.json"), {"tasks": {"ledger": {"image": "ledger:abc"}}})
    assert service.set_up("ledger", name, daytona.provider)["skills_dir"] is None
    assert list(machine.root.rglob("SKILL.md")) == []


def test_a_tasks_own_image_keeps_its_files_and_its_path(service, machines, daytona):
    name, machine = machines.new()
    amounts = put(machine.root / "root/data/amounts.txt", "as a RUN step left it")
    put(Path("tasks/ledger/tests/test.sh"), f"echo $PATH; echo 1 > {REWARD}")
    put(Path("manifest.json"), {"tasks": {"ledger": {"image": "ledger:abc"}}})
    service.set_up("ledger", name, daytona.provider)
    assert amounts.read_text() == "as a RUN step left it"
    result = service.evaluate("ledger", name, daytona.provider)
    assert "/opt/of-the-image" in result["verifier_log_tail"]
    assert result["metadata"]["approximate"] == []


def test_a_result_says_how_its_sandbox_differed_from_the_tasks(service, machines, daytona):
    new_task(dockerfile="RUN make", settings="[environment]\nallow_internet = false")
    name, _ = machines.new()
    service.set_up("plain", name, daytona.provider)
    assert service.evaluate("plain", name, daytona.provider)["metadata"]["approximate"] == [
        "fallback:1 is not the task's own image",
        "1 RUN step was not applied",
        "the verifier was not cut off from the network",
    ]


def test_files_arrive_as_they_are(service, machines, provider):
    environment = new_task(dockerfile="WORKDIR /app\nCOPY files/ /app/") / "environment/files"
    odd = put(environment / 'it\'s $(a) "b"\n_END' / "-empty")
    odd.chmod(0o750)
    (environment / "link").symlink_to("-nowhere")
    (environment / "large").write_bytes(content := random.Random(0).randbytes(9_000_000))
    name, machine = machines.new()
    service.set_up("plain", name, provider)
    app = machine.root / "app"
    assert hashlib.sha256((app / "large").read_bytes()).digest() == hashlib.sha256(content).digest()
    arrived = (app / odd.relative_to(environment)).stat()
    assert (arrived.st_size, arrived.st_mode & 0o777, (app / "link").readlink()) == (0, 0o750, Path("-nowhere"))
    assert list((machine.root / "tmp").iterdir()) == []


@pytest.mark.parametrize(
    ("test", "said"),
    [
        ("echo it broke; exit 3", "exited with code 3 and left no reward"),
        (f"echo it broke; echo many > {REWARD}", "should hold a number from 0 to 1, not 'many'"),
        (f"echo it broke; echo 1 > /tmp/one; ln -s /tmp/one {REWARD}", "left no reward"),
        (f"echo it broke; echo 1 > {REWARD}; sleep 600", "timed out after 3 s"),
    ],
)
def test_a_broken_verifier_is_reported_as_that(service, machines, daytona, test, said):
    new_task(test=test, settings="[verifier]\ntimeout_sec = 3" if "sleep" in test else "")
    name, machine = machines.new()
    service.set_up("plain", name, daytona.provider)
    machine.sh(f"echo 1 > {REWARD}")
    result = service.evaluate("plain", name, daytona.provider)
    assert said in result["verifier_error"]
    assert (result["reward"], result["score"], result["resolved"]) == (None, None, False)
    assert result["verifier_log_tail"] == "it broke\n"
    assert service.score({"plain": result})["metadata"] == {
        "mean_without_errors": None,
        "measured": 0,
        "errors": ["plain"],
    }


def test_a_sandbox_that_cannot_be_set_up_is_an_error(service, machines, provider):
    new_task(dockerfile="WORKDIR /usr/read-only")
    with pytest.raises(Failed, match=r"a command failed in the sandbox: mkdir.*Read-only"):
        service.set_up("plain", machines.new()[0], provider)
    with pytest.raises(Failed, match="Sandbox not found"):
        service.evaluate("ledger", "sb-" + "x" * 22, provider)


def test_no_credential_is_logged_or_sent_back(service, machines, provider):
    wrong = "wr0ng-5ecret-81c7d2"
    changed = {**provider, "DAYTONA_API_KEY": wrong, "MODAL_TOKEN_SECRET": wrong}
    with pytest.raises(Failed, match="Invalid credentials") as refused:  # the stand-ins repeat what they were sent
        service.set_up("ledger", machines.new()[0], changed)
    with pytest.raises(Failed, match="instance_id is missing") as incomplete:
        service.stream("setup-task", {"task_id": "ledger", "sandbox_provider": provider})
    service.set_up("ledger", machines.new()[0], provider)
    assert "Invalid credentials" in service.log
    for secret in (wrong, KEY, MODAL["MODAL_TOKEN_ID"], MODAL["MODAL_TOKEN_SECRET"]):
        assert secret not in f"{service.log} {refused.value} {incomplete.value}"


@pytest.mark.parametrize("named_by", ["request", "toolbox_at", "moved_to"])
def test_an_address_that_is_not_listed_is_never_contacted(service, machines, daytona, named_by):
    with Daytona(machines) as unlisted:
        setattr(daytona, named_by, unlisted.url)
        provider = unlisted.provider if named_by == "request" else daytona.provider
        with pytest.raises(Failed, match=f"may not contact {unlisted.url}\\. "):
            service.set_up("ledger", machines.new()[0], provider)
    assert unlisted.requests == []


def test_modals_address_must_be_listed_too():
    copy_task()
    with Daytona({}) as unlisted, serving(MODAL_SERVER_URL=unlisted.url) as client:
        with pytest.raises(Failed, match=f"may not contact {unlisted.url}\\. "):
            client.set_up("ledger", "one", MODAL)
        assert "lists no provider" in client.log


def test_a_client_that_asks_again_waits_for_the_first_verifier(service, machines, daytona):
    new_task(test=f"echo in >> /app/order; sleep 2; echo out >> /app/order; echo 1 > {REWARD}")
    name, machine = machines.new()
    service.set_up("plain", name, daytona.provider)
    with service.socket("evaluate-instance") as socket:
        socket.send(json.dumps(sandbox_request("plain", name, daytona.provider)))
        deadline = time.monotonic() + 60
        while not (machine.root / "app/order").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
    assert service.evaluate("plain", name, daytona.provider)["reward"] == 1
    assert (machine.root / "app/order").read_text().split() == ["in", "out", "in", "out"]


def test_fifty_evaluations_at_once_lose_and_mix_up_nothing(service, machines, daytona):
    """Each verifier waits until all fifty are running, and gives a reward that only its own sandbox and task make."""
    sandboxes = {f"task-{number}": (number, *machines.new()) for number in range(50)}
    for task_id, (number, _, machine) in sandboxes.items():
        waits = "mkfifo go; timeout 300 cat go >/dev/null"
        new_task(task_id, test=f"{waits}; echo {task_id} $(cat work); echo 0.{number:02}$(cat work) > {REWARD}")
        put(machine.root / "app/work", str(99 - number))

    def attempt(task_id):
        _, name, _ = sandboxes[task_id]
        provider = MODAL if task_id.endswith(("0", "5")) else daytona.provider
        service.set_up(task_id, name, provider)
        return service.evaluate(task_id, name, provider)

    with ThreadPoolExecutor(50) as pool:
        attempts = {task_id: pool.submit(attempt, task_id) for task_id in sandboxes}
        gates = [machine.root / "app/go" for _, _, machine in sandboxes.values()]
        while not all(gate.exists() for gate in gates) and not any(one.done() for one in attempts.values()):
            time.sleep(0.2)
        running = [gate for gate in gates if gate.exists()]
        for gate in running:
            gate.write_text("go\n")
        results = {task_id: one.result() for task_id, one in attempts.items()}

    assert len(running) == 50
    for task_id, (number, _, _) in sandboxes.items():
        result = results[task_id]
        assert (result["task_id"], result["verifier_log_tail"]) == (task_id, f"{task_id} {99 - number}\n")
        assert result["reward"] == float(f"0.{number:02}{99 - number}")
    assert service.score(results)["final_score"] == pytest.approx(25.245)
