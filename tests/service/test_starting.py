"""Starting the service, with `serve` and with uvicorn."""

import socket
import sys
from pathlib import Path

import pytest
from websockets import ConnectionClosed

from skilljudge import InputError
from skilljudge.cli.serve import command
from skilljudge.service.providers import attach
from skilljudge.service.settings import Refusal, origin, read_settings
from tests.support.sandbox_providers import MODAL, Daytona
from tests.support.tasks import copy_task
from tests.support.valkyrie import Failed, serving


@pytest.mark.slow
def test_under_uvicorn_with_no_token_only_local_programs_are_answered():
    copy_task()
    with serving(["uvicorn", "skilljudge.service:app", "--port", "0"]) as client:
        assert client.call("/retrieve-task/", task_id="ledger")["docker_image"] == "python:3.12-slim"
        # Uvicorn takes a client's address from this header where a proxy on loopback sends it.
        for headers in ({"X-Forwarded-For": "192.0.2.1"}, {"Origin": "http://page.example"}, {"Host": "page.example"}):
            with pytest.raises(Failed, match="401 with no SKILLJUDGE_SERVE_TOKEN set"):
                client.with_headers(headers).call("/verify-task-ids")
        with pytest.raises(ConnectionClosed, match="received 1008"):
            client.with_headers({"Origin": "http://page.example"}).stream("setup-task", "{}")


@pytest.mark.parametrize(
    ("arguments", "variables", "said"),
    [
        (["--host", "0.0.0.0"], {}, "Set SKILLJUDGE_SERVE_TOKEN first"),
        ([], {"SKILLSBENCH_REPO_ROOT": "elsewhere"}, "Name their parent in SKILLSBENCH_REPO_ROOT"),
        ([], {"SKILLSBENCH_VALKYRIE_IMAGE_MANIFEST": "gone.json"}, "gone.json"),
        ([], {"SKILLJUDGE_SERVE_PROVIDERS": "daytona"}, "SKILLJUDGE_SERVE_PROVIDERS should be a URL"),
        ([], {}, "Choose another --host or --port"),
    ],
)
def test_it_does_not_start_on_bad_settings(cli, monkeypatch, arguments, variables, said):
    copy_task()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", "--port", taken.getsockname()[1], *arguments)
    assert done.returncode == 2
    assert said in done.stderr


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    for module in ("uvicorn", "modal", "daytona_api_client_async"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"pip install .*uvicorn"):
        command()
    with Daytona({}) as daytona:
        for provider in (daytona.provider, MODAL):
            with pytest.raises(InputError, match=rf"pip install .*{provider['type']}"):
                attach(read_settings(), provider, "one")


def test_the_projects_config_names_the_manifest_and_the_verifiers_variables(monkeypatch):
    Path("skilljudge.toml").write_text('task_manifest = "m.json"\ntask_env = ["GIVEN"]')
    monkeypatch.setenv("GIVEN", "yes")
    settings = read_settings()
    assert (settings.manifest, settings.task_env) == (Path.cwd() / "m.json", {"GIVEN": "yes"})


def test_an_address_counts_by_its_scheme_host_and_port():
    assert origin("HTTPS://One.Example:443/api?x", "it") == "https://one.example"
    assert origin("http://[::1]:81/", "it") == "http://[::1]:81"
    for wrong in ("https://one.example@two.example", "one.example", "file:///tmp", "http://one.example:port"):
        with pytest.raises(Refusal, match="it should be a URL"):
            origin(wrong, "it")
