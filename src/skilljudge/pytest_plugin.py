"""Each scenario as a pytest test. pytest imports this on every start, so it does nothing without `--skilljudge`."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from skilljudge.core.errors import SkilljudgeError

if TYPE_CHECKING:
    from skilljudge.core.results.records import TrialResult

_PARTLY_GRADED = "partly graded"
_SETTINGS: dict[str, dict[str, Any]] = {
    "scenarios": {"metavar": "PATH"},
    "skills": {"metavar": "DIR"},
    "agent": {"metavar": "NAME[:MODEL]", "action": "append"},
    "judge": {"metavar": "SPEC", "action": "append"},
    "tiers": {"metavar": "LIST"},
    "trials": {"metavar": "N", "type": int},
    "out": {"metavar": "DIR"},
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("skilljudge")
    group.addoption("--skilljudge", action="store_true", help="Run each scenario as a test. This launches the agent.")
    group.addoption("--skilljudge-baseline", action="store_true", help="As `skilljudge run --baseline`.")
    for name, details in _SETTINGS.items():
        group.addoption(f"--skilljudge-{name}", help=f"As `skilljudge run --{name}`.", **details)


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("skilljudge"):
        if config.getoption("skilljudge_out") and config.getoption("numprocesses", None):
            raise pytest.UsageError("--skilljudge-out cannot be used with -n: each worker needs a folder of its own.")
        config.addinivalue_line("markers", "skilljudge: a scenario, run by skilljudge")
        config.pluginmanager.register(_Runner(config))


class _Runner:
    """Finds the scenarios, and runs those that pytest has selected."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        given = {name: config.getoption(f"skilljudge_{name}") for name in _SETTINGS}
        self.settings: Any = {name: value for name, value in given.items() if value is not None}
        self._trials: dict[str, list[TrialResult]] = {}
        self._problems: dict[str, str] = {}
        self._folders: list[Path] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            report.result.append(_Suite.from_parent(collector, name="skilljudge", nodeid="skilljudge", runner=self))
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """It keeps the session from passing as an error does, under its own name."""
        if report.failed and ("skilljudge", _PARTLY_GRADED) in map(tuple, getattr(report, "user_properties", ())):
            return "error", "?", _PARTLY_GRADED.upper()
        return None

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for folder in dict.fromkeys(self._folders):
            terminalreporter.write_line(f"For the transcripts and their evidence: skilljudge report {folder}")

    def result_of(self, item: pytest.Item) -> "tuple[list[TrialResult], str | None]":
        """The scenario's skilled trials, and why any are missing."""
        if item.name not in self._trials:
            # One run takes them all, so that they go in parallel; but not if pytest may never get to the others.
            alone = hasattr(self._config, "workerinput") or self._config.getoption("maxfail")
            self._run([other.name for other in ([item] if alone else item.session.items) if isinstance(other, _Test)])
        return self._trials[item.name], self._problems.get(item.name)

    def _run(self, ids: list[str]) -> None:
        from skilljudge.api import run
        from skilljudge.core.results.records import SKILLED

        self._trials |= {id: [] for id in ids}
        try:
            finished = run(ids, baseline=self._config.getoption("skilljudge_baseline"), **self.settings)
        except SkilljudgeError as error:
            self._problems |= dict.fromkeys(ids, str(error))
            return
        self._folders.append(finished.folder)
        for trial in finished.trials:
            if trial.arm == SKILLED and trial.scenario in ids:
                self._trials[trial.scenario].append(trial)
        if stopped := finished.as_json()["incomplete"]:
            self._problems |= dict.fromkeys(ids, f"the run stopped early: {stopped}")


class _Suite(pytest.Collector):
    def __init__(self, *, runner: _Runner, **rest: Any) -> None:
        super().__init__(**rest)
        self._runner = runner

    def collect(self) -> Iterator[pytest.Item]:
        from skilljudge.api import list_scenarios

        try:
            scenarios = list_scenarios(**self._runner.settings)
        except SkilljudgeError as error:
            raise self.CollectError(str(error)) from None
        for scenario in scenarios:
            test = _Test.from_parent(self, name=scenario["id"], runner=self._runner)
            test.add_marker("skilljudge")
            test.extra_keyword_matches.update(scenario["skills"], scenario.get("tags", ()))
            yield test


class _Test(pytest.Item):
    """A broken measurement stops the set-up, which pytest counts as an error and not as a failure."""

    def __init__(self, *, runner: _Runner, **rest: Any) -> None:
        super().__init__(**rest)
        self._runner = runner
        self._trials: list[TrialResult] = []

    def setup(self) -> None:
        self._trials, problem = self._runner.result_of(self)
        statuses = {trial.outcome for trial in self._trials}
        if not problem and statuses - {"pass"} == {_PARTLY_GRADED}:
            self.user_properties.append(("skilljudge", _PARTLY_GRADED))
            pytest.fail(_described(self._trials, _PARTLY_GRADED, _PARTLY_GRADED), pytrace=False)
        if "fail" not in statuses and (problem or statuses != {"pass"}):
            pytest.fail(_described(self._trials, "error", problem or "not measured"), pytrace=False)

    def runtest(self) -> None:
        if any(trial.status == "fail" for trial in self._trials):
            pytest.fail(_described(self._trials, "fail", "failed"), pytrace=False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"scenario {self.name}"


def _described(trials: "list[TrialResult]", status: str, heading: str) -> str:
    from skilljudge.reports.report import explain, publishable, unmet

    shown = [trial for trial in trials if trial.outcome == status]
    lines = [f"{heading} ({len(shown)} of {len(trials)} trials)" if shown and len(trials) > 1 else heading]
    for trial in shown:
        lines += ["", f"{trial.agent}{' (a scripted model)' * trial.scripted}, trial {trial.trial}: {trial.transcript}"]
        lines += [trial.reason] if trial.reason and not trial.partly_graded else map(explain, unmet(trial))
    return publishable("\n".join(lines))
