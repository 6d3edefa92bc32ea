"""One service for all the tests that need no settings of their own. It reads its tasks anew for each request."""

import shutil

import pytest

from tests.support.agents import put
from tests.support.environment import scrubbed
from tests.support.sandbox_providers import Daytona, Machines, modal_server
from tests.support.tasks import copy_task
from tests.support.valkyrie import serving

TOKEN = "7d1e5c90b3a84f62-token"


@pytest.fixture(scope="package")
def machines(tmp_path_factory):
    return Machines(tmp_path_factory.mktemp("machines"))


@pytest.fixture(scope="package")
def daytona(machines):
    with Daytona(machines) as server:
        yield server


@pytest.fixture(scope="package")
def shared_service(tmp_path_factory, daytona, machines):
    root = tmp_path_factory.mktemp("served")
    copy_task(to=root / "tasks")
    with (
        modal_server(machines) as modal_url,
        serving(
            environment=scrubbed(tmp_path_factory.mktemp("home")),
            SKILLSBENCH_REPO_ROOT=root,
            SKILLSBENCH_VALKYRIE_IMAGE_MANIFEST=put(root / "manifest.json", {"tasks": {}}),
            SKILLSBENCH_VALKYRIE_DEFAULT_IMAGE="fallback:1",
            SKILLJUDGE_SERVE_TOKEN=TOKEN,
            SKILLJUDGE_SERVE_PROVIDERS=f"{daytona.url}/api, {modal_url}",
            MODAL_SERVER_URL=modal_url,
        ) as client,
    ):
        yield root, client


@pytest.fixture
def service(shared_service, daytona, project, monkeypatch):
    """Its client. The test starts in the folder that is served, which holds only the task `ledger`."""
    root, client = shared_service
    monkeypatch.chdir(root)
    for name in ("tasks", "tasks-extra"):
        shutil.rmtree(name, ignore_errors=True)
    copy_task()
    put(root / "manifest.json", {"tasks": {}})
    daytona.toolbox_at = daytona.moved_to = None
    return client
