"""A workspace made ready for the agent."""

import shutil

from skilljudge.agents.allowlist import furnish_home
from skilljudge.agents.base import Underway
from skilljudge.agents.boundary import command_line
from skilljudge.agents.turn import last_words
from skilljudge.core.errors import InputError
from skilljudge.core.skills.stage import stage_skills
from skilljudge.sandbox.changes import Snapshot
from skilljudge.sandbox.paths import inside
from skilljudge.sandbox.process import in_thread, run_process
from skilljudge.sandbox.workspace import place_fixtures, start_repository


async def set_up(underway: Underway, skills_folder: str) -> Snapshot:
    """Fixtures, the `setup` command, and last the skills, so that nothing before them can differ between the arms."""
    trial, workspace = underway.trial, underway.folders.workspace
    # Without this, `git status` would differ between the arms, and some CLIs show it to the model.
    ignored = underway.folders.home / ".config" / "git" / "ignore"
    ignored.parent.mkdir(parents=True)
    ignored.write_text(f"/{skills_folder.strip('/')}/\n", encoding="utf-8")
    if trial.scenario.environment.files:
        await in_thread(lambda: place_fixtures(trial.scenario.environment.files, workspace))
    if command := trial.scenario.environment.setup:
        if "git clone" not in command:  # which wants an empty folder
            start_repository(workspace)
        await _run_setup(underway, command)

    def finish() -> Snapshot:
        start_repository(workspace)
        if trial.arm == "skilled" and trial.skills:
            stage_skills(trial.skills, inside(workspace, skills_folder))
        return Snapshot(workspace, skills_folder)

    return await in_thread(finish)


async def _run_setup(underway: Underway, command: str) -> None:
    env = furnish_home(underway.folders)
    underway.recording.secrets.learn(env)
    shell = "bash" if shutil.which("bash") else "sh"
    argv = command_line(underway, [shell, "-ec", command], env)
    done = await run_process(argv, cwd=underway.folders.workspace, env=env, timeout=underway.timeout)
    if done.timed_out:
        raise InputError(f"setup timed out after {underway.timeout:g} s")
    if done.exit_code != 0:
        said = last_words(underway.recording.secrets.scrub(done.stderr or done.stdout))
        raise InputError(f"setup exited with code {done.exit_code}" + (f": {said}" if said else ""))
