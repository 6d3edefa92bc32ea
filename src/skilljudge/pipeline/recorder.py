"""Writes a command's results as they arrive, and knows what an earlier try of it has done already."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import IO, Any

from tqdm import tqdm

from skilljudge.config import Config
from skilljudge.errors import InputError
from skilljudge.results.records import RunInfo, ScenarioInfo, TrialResult
from skilljudge.results.run_folder import INFO_NAME, RunFolder, new_run_path

_UNFINISHED = "the command did not finish"


def has_errors(trial: TrialResult) -> bool:
    return trial.status == "error" or any(check.status in ("error", "unverified") for check in trial.checks)


class Recorder:
    def __init__(self, config: Config, command: str, retry_errors: bool, **info: Any) -> None:
        path = config.out or new_run_path(config, command)
        if path.exists() and not path.is_dir():
            raise InputError("--out must name a folder", path)
        earlier = RunFolder.open(path) if (path / INFO_NAME).exists() else None
        path.mkdir(parents=True, exist_ok=True)
        self._lock = _lock((path / ".lock").open("w"))
        self._earlier = {trial.key: trial for trial in earlier.records()} if earlier else {}
        self._scenarios = {scenario.id: scenario for scenario in earlier.info.scenarios} if earlier else {}
        self._retry_errors = retry_errors
        self._progress: Any = None
        self.trials: list[TrialResult] = []
        started = earlier.info.started if earlier else datetime.now(UTC)
        fields = {"command": command, "started": started, "incomplete": _UNFINISHED, **info}
        self.folder = RunFolder(path, RunInfo.model_validate(fields))

    def start(self, scenarios: Iterable[ScenarioInfo], trials: int) -> None:
        self._scenarios |= {scenario.id: scenario for scenario in scenarios}
        self._save_info(_UNFINISHED)
        self._progress = tqdm(
            total=trials, unit="trial", leave=False, file=sys.stderr, disable=None, dynamic_ncols=True
        )

    def expect_more(self, trials: int) -> None:
        self._progress.total += trials

    def done_before(self, key: str, inputs_digest: str) -> TrialResult | None:
        """The trial's earlier result in this folder, if it still holds and need not be tried again."""
        trial = self._earlier.get(key)
        if trial and trial.inputs_digest == inputs_digest and not (self._retry_errors and has_errors(trial)):
            return trial
        return None

    def add(self, trial: TrialResult) -> TrialResult:
        if self._earlier.pop(trial.key, None) != trial:
            self.folder.append(trial)
        self.trials.append(trial)
        self._progress.update()
        return trial

    def finish(self, incomplete: str | None) -> None:
        """Say whether the run is whole. Scenarios that were only candidates for pairing are dropped."""
        if incomplete is None and self.folder.info.command == "grade":
            graded = {trial.scenario for trial in (*self.trials, *self._earlier.values())}
            self._scenarios = {id: scenario for id, scenario in self._scenarios.items() if id in graded}
        self._save_info(incomplete)

    def close(self) -> None:
        if self._progress is not None:
            self._progress.close()
        self._lock.close()

    def _save_info(self, incomplete: str | None) -> None:
        changes = {"scenarios": tuple(self._scenarios.values()), "incomplete": incomplete}
        self.folder = RunFolder.create(self.folder.path, self.folder.info.model_copy(update=changes))


def _lock(file: IO[str]) -> IO[str]:
    """Hold the run folder until the file is closed or the process ends."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise InputError("another command is writing to this run folder. Wait, or choose another --out.") from None
        except OSError:
            pass  # a file system without locks
    return file
