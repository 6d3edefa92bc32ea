"""The usual environment: a new workspace with the scenario's files, and what the agent changed in it."""

import logging
import posixpath
import re
import shutil
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from skilljudge.agents.base import Environment, Recording, Trial
from skilljudge.agents.logins import furnish_home, search_path
from skilljudge.agents.plugins import install_skills
from skilljudge.agents.table import AGENTS
from skilljudge.agents.turn import last_words
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.events import ToolCall
from skilljudge.core.facts import Transcript
from skilljudge.core.files.paths import inside, real
from skilljudge.sandbox.backend import Backend
from skilljudge.sandbox.changes import MAX_FILES, Snapshot
from skilljudge.sandbox.confine import choose_backend
from skilljudge.sandbox.policy import Hidden, agent_policy, hidden_from_agent, named_places
from skilljudge.sandbox.process import Finished, in_thread, run_process
from skilljudge.sandbox.repository import check_out, first_content
from skilljudge.sandbox.workspace import Folders, new_folders, place_fixtures, start_repository
from skilljudge.transcripts.extract.shell import SimpleCommand, simple_commands

log = logging.getLogger(__name__)

_OUTPUT_FLAGS = {"curl": re.compile(r"--output|-[a-zA-Z]*o"), "wget": re.compile(r"--output-document|-[a-zA-Z]*O")}


@asynccontextmanager
async def open_workspace(trial: Trial, config: Config, out: Recording) -> AsyncIterator[Environment]:
    backend = choose_backend(config.sandbox)
    async with new_folders([Path.home(), config.root]) as folders:
        yield Workspace(trial, config, out, folders, backend)


class Workspace(Environment):
    def __init__(self, trial: Trial, config: Config, out: Recording, folders: Folders, backend: Backend) -> None:
        super().__init__(trial, config, out, folders)
        self._backend, self.confined = backend, backend.confines
        out.metadata.settings["sandbox"] = backend.name
        out.metadata.workspace = str(folders.workspace)

    async def set_up(self) -> None:
        await self.fill()
        spec, workspace = self.trial.scenario.environment, self.folders.workspace
        # After `setup`, and under `files`, a file need not read as the repository has it.
        given = partial(first_content, spec.start) if spec.start and not (spec.setup or spec.files) else None
        self._snapshot = await in_thread(lambda: Snapshot(workspace, self.trial.agent.skills_folder, given))

    async def fill(self) -> None:
        """The repository, fixtures, `setup`, and last the skills, so that nothing before them differs between arms."""
        spec, workspace = self.trial.scenario.environment, self.folders.workspace
        skills, skills_folder = self.trial.arm.skills, self.trial.agent.skills_folder
        # Without this, `git status` would differ between the arms, and some CLIs show it to the model.
        ignored = self.folders.home / ".config" / "git" / "ignore"
        ignored.parent.mkdir(parents=True)
        ignored.write_text(f"/{skills_folder.strip('/')}/\n", encoding="utf-8")
        if start := spec.start:
            await in_thread(lambda: check_out(start, workspace))
        if spec.files:
            await in_thread(lambda: place_fixtures(spec.files, workspace))
        if spec.setup:
            if "git clone" not in spec.setup:  # which wants an empty folder
                start_repository(workspace)
            await self._run_setup(spec.setup)
        start_repository(workspace)
        if skills:
            into = inside(workspace, skills_folder)
            self.plugins = await in_thread(lambda: install_skills(self.trial, into, self.folders.plugins))

    async def _run_setup(self, command: str) -> None:
        env, timeout = furnish_home(self.folders), self.trial.timeout
        self.out.secrets.learn(env)
        done = await self.run_shell(command, env)
        if done.timed_out:
            raise InputError(f"setup timed out after {timeout:g} s")
        if done.exit_code != 0:
            said = last_words(self.out.secrets.scrub(done.stderr or done.stdout))
            raise InputError(f"setup exited with code {done.exit_code}" + (f": {said}" if said else ""))

    async def run_shell(self, command: str, env: Mapping[str, str]) -> Finished:
        shell = "bash" if shutil.which("bash") else "sh"
        argv = self.command_line([shell, "-ec", command], env)
        return await run_process(argv, cwd=self.folders.workspace, env=env, timeout=self.trial.timeout)

    def command_line(self, argv: Sequence[str], env: Mapping[str, str], needs: Iterable[Path] = ()) -> list[str]:
        if not self.confined:
            return list(argv)
        programs = [Path(argv[0]), *search_path()]
        policy = agent_policy(self.hidden(), self.folders, programs, [*needs, *named_places(argv[1:], env)])
        return self._backend.command_line(argv, policy, self.folders.workspace)

    def server_command_line(self, argv: Sequence[str], env: Mapping[str, str], project: Path) -> list[str]:
        if not self.confined:
            return list(argv)
        hidden = self.hidden()
        elsewhere = (
            place for place in hidden.private if place.name == ".env" or not place.is_relative_to(real(project))
        )
        hidden = replace(hidden, answers=frozenset(), private=frozenset(elsewhere))
        needs = [project, *named_places(argv[1:], env)]
        policy = agent_policy(hidden, self.folders, [Path(argv[0]), *search_path()], needs)
        return self._backend.command_line(argv, policy, project)

    def hidden(self) -> Hidden:
        scenario = self.trial.scenario
        skills = (*self.trial.skills, *self.trial.arm.skills)
        suite = [*filter(None, [scenario.source]), *(skill.folder for skill in skills)]
        suite += [skill.plugin.folder for skill in skills if skill.plugin]
        suite += [server.recording for server in scenario.tools.servers if server.recording]
        bundles = [bundle.folder for bundle in scenario.tools.bundles if bundle.folder]  # they may be installed
        homes = [place for agent in AGENTS.values() for place in agent.private_places()]
        repository = scenario.environment.repository
        if repository and isinstance(repository.source, Path):  # it has the later history, and the work as done
            suite.append(repository.source / ".git")
            homes.append(repository.source)
        return hidden_from_agent(self.config, suite, [*bundles, self.out.path.absolute().parent], homes)

    def record_changes(self, transcript: Transcript | None) -> None:
        metadata, workspace = self.out.metadata, self.folders.workspace
        events = transcript.events if transcript else []
        calls = [event.call for event in events if event.kind == "tool_call" and event.call]
        writes = (call for call in calls if call.kind in ("write", "edit") and call.result and call.result.ok)
        written = (path for call in writes for path in (call.path, *(change.path for change in call.changes)) if path)
        downloaded = (path for call in calls for path in _downloads(call))
        named = [getattr(rule, "file", None) or "" for rule in self.trial.scenario.rules]
        changes = self._snapshot.changes(_below(workspace, written), _below(workspace, downloaded), named)
        metadata.files, metadata.other_files = changes.files, changes.others
        metadata.originals, metadata.products = changes.originals, changes.products
        if changes.left_out:
            metadata.settings["files_left_out"] = str(changes.left_out)
            log.warning("%s: the agent left more than %d files. The rest are not graded.", metadata.scenario, MAX_FILES)
        if changes.skills_changed:
            metadata.settings["skills_changed"] = ", ".join(changes.skills_changed[:20])


def _below(workspace: Path, paths: Iterator[str]) -> set[str]:
    places = (Path(posixpath.normpath(workspace / path)) for path in paths)
    return {place.relative_to(workspace).as_posix() for place in places if workspace in place.parents}


def _downloads(call: ToolCall) -> Iterator[str]:
    script = call.command or ""
    if any(program in script for program in _OUTPUT_FLAGS):
        for command in simple_commands(script):
            if command.program in _OUTPUT_FLAGS:
                yield from (posixpath.join(call.cwd or "", command.cwd, name) for name in _saved_by(command))


def _saved_by(command: SimpleCommand) -> list[str]:
    """The files that `curl` or `wget` fills from another machine. A reply from the agent's own server is its work."""
    urls = [word for word in command.argv if re.match(r"https?://(?!localhost|127\.)", word)]
    pairs = zip(command.argv, command.argv[1:], strict=False)
    named = [value for flag, value in pairs if _OUTPUT_FLAGS[command.program].fullmatch(flag)]
    named += [path for path, appends in command.outputs if not appends]
    keeps_name = command.program == "wget" or any(
        re.fullmatch(r"--remote-name|-[a-zA-Z]*O\w*", w) for w in command.argv
    )
    own_names = [url.partition("?")[0].rpartition("/")[2] for url in urls] if keeps_name else []
    return (named or own_names) if urls else []
