import asyncio
import os
import subprocess
import tempfile

import pytest

from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import inside
from skilljudge.core.scenario import Fixture
from skilljudge.sandbox import changes
from skilljudge.sandbox.changes import Snapshot
from skilljudge.sandbox.workspace import new_folders, place_fixtures, start_repository
from tests.support.agents import put
from tests.support.environment import need


@pytest.mark.parametrize("relative", ["../x", "a/../../x", "/etc/x", "out/x", "a\0b"])
def test_a_path_may_not_leave_its_folder(relative, project, tmp_path):
    (project / "out").symlink_to(tmp_path)
    with pytest.raises(InputError):
        inside(project, relative)


def test_folders_lie_outside_the_home_even_when_the_temporary_folder_is_in_it(home, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(home))

    async def make():
        async with new_folders([home]) as folders:
            put(folders.workspace / "locked" / "in").parent.chmod(0o500)
            return folders.root

    root = asyncio.run(make())
    assert not root.is_relative_to(home) and not root.exists()


def test_fixtures_are_writable_copies_and_links_are_not_followed(project, tmp_path):
    source = tmp_path / "source"
    put(source / "run.sh", "echo").chmod(0o555)
    (source / "link").symlink_to(put(tmp_path / "private", "secret"))
    os.mkfifo(source / "pipe")
    place_fixtures([Fixture(target="in", source=source)], project)
    assert sorted(path.name for path in (project / "in").iterdir()) == ["link", "run.sh"]
    assert (project / "in" / "link").is_symlink() and (project / "in" / "run.sh").stat().st_mode & 0o700 == 0o700
    with pytest.raises(InputError, match="outside the workspace"):
        place_fixtures([Fixture(target="in/link", content="overwritten")], project)


def test_a_missing_fixture_is_named(project):
    with pytest.raises(InputError, match="gone: cannot be put in the workspace"):
        place_fixtures([Fixture(target="a", source=project / "gone")], project)


def test_installed_and_built_code_is_not_the_agents(project):
    snapshot = Snapshot(project, ".agents/skills")
    own = ["app/package.json", "app/src/a.ts", "dist/index.html", ".github/workflows/ci.yml", ".env.example"]
    others = [
        *("app/node_modules/x/i.js", "app/dist/a.js", "app/package-lock.json", "Cargo.lock", "__pycache__/a.pyc"),
        *("env/pyvenv.cfg", "env/lib/a.py", "out/CACHEDIR.TAG", "out/a.d", "libs/x-1.dist-info/RECORD", "libs/x.py"),
    ]
    for name in own + others:
        put(project / name, name)
    os.utime(put(project / "unpacked.c", "old"), (0, 0))
    assert snapshot.changes().files == {name: name for name in own}
    assert "app/dist/a.js" in snapshot.changes(written={"app/dist/a.js"}).files


def test_a_clone_is_not_the_agents_but_a_new_repository_is(project):
    snapshot = Snapshot(project, ".agents/skills")
    start_repository(put(project / "own" / "a.txt", "a").parent)
    git = [need("git"), "-c", "user.name=A", "-c", "user.email=a@localhost"]
    for command in ("-C own add .", "-C own commit -qm Start", "clone -q own cloned"):
        subprocess.run([*git, *command.split()], check=True)
    assert list(snapshot.changes().files) == ["own/a.txt"]


def test_links_and_pipes_are_never_opened(project, tmp_path):
    snapshot = Snapshot(project, ".agents/skills")
    (project / "link").symlink_to(put(tmp_path / "private" / "key", "secret"))
    (project / "folder").symlink_to(tmp_path / "private")
    os.mkfifo(project / "pipe")
    assert snapshot.changes(written={"link", "folder/key", "pipe"}).files == {}


def test_what_is_kept_is_bounded(project, monkeypatch):
    monkeypatch.setattr(changes, "MAX_FILE_BYTES", 10)
    monkeypatch.setattr(changes, "MAX_TOTAL_BYTES", 15)
    monkeypatch.setattr(changes, "MAX_FILES", 4)
    snapshot = Snapshot(project, ".agents/skills")
    for name, content in {"a": "x" * 11, "b": "\0", "c": "y" * 10, "d": "z" * 10, "e": ""}.items():
        put(project / name, content)
    found = snapshot.changes()
    assert (found.files, found.left_out) == ({"a": None, "b": None, "c": "y" * 10, "d": None}, 1)


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="other file systems refuse such a name")
def test_a_name_that_is_no_utf8_is_kept_readably(project):
    snapshot = Snapshot(project, ".agents/skills")
    put(project / os.fsdecode(b"a\xff"), "a")
    assert snapshot.changes().files == {"a\ufffd": "a"}
