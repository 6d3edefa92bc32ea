"""A run as skill-creator's workspace: a `grading.json` for each trial, and `benchmark.json` for them all."""

import base64
import json
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from skilljudge.analysis.summary import grouped
from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import write_whole
from skilljudge.core.results.records import BASELINE, PARTLY_GRADED, SKILLED, CheckResult, TrialResult, trial_outcome
from skilljudge.reports.report import Report, marks, publishable, published
from skilljudge.transcripts.extract.extraction import read_facts

_CONFIGURATIONS = {SKILLED: "with_skill", BASELINE: "without_skill", "previous": "old_skill"}
_NO_STATE = {"error": "could not be measured", PARTLY_GRADED: "are partly graded"}
_DECIMALS = {"pass_rate": 2, "time_seconds": 1, "tokens": 0}
_GENERATOR = "skilljudge"


def write(report: Report, folder: Path) -> None:
    """The format has room for one agent, so each of several gets a folder of its own."""
    agents = grouped((trial for trial in report.trials if trial.scenario), lambda trial: trial.agent)
    for number, (agent, trials) in enumerate(agents.items(), 1):
        _write_workspace(report, trials, folder if len(agents) == 1 else folder / f"{number}-{_slug(agent)}")


def _write_workspace(report: Report, trials: Sequence[TrialResult], folder: Path) -> None:
    _clear(folder)
    # Its readers subtract one arm from the other, so beside a baseline only what is fair to it goes in.
    names = _configurations({trial.arm for trial in trials})
    fair_only = BASELINE in names and len(names) > 1
    scenarios = {scenario.id: scenario for scenario in report.run.info.scenarios}
    runs = []
    left_out: Counter[str] = Counter()
    for eval_id, (id, own) in enumerate(grouped(trials, lambda trial: trial.scenario or "").items(), 1):
        if fair_only and id in scenarios and scenarios[id].exempt:
            continue
        case = folder / f"eval-{eval_id}-{_slug(id)}"
        texts = dict.fromkeys(c.text for t in own for c in t.checks if not (fair_only and c.skilled_only))
        query = scenarios[id].query if id in scenarios else ""
        metadata = {"eval_id": eval_id, "eval_name": id, "prompt": query, "assertions": list(texts)}
        _write_json(case / "eval_metadata.json", metadata)
        for arm, in_arm in grouped(own, lambda trial: trial.arm).items():
            _write_json(case / names[arm] / "eval_metadata.json", metadata)
            for number, trial in enumerate(in_arm, 1):
                checks = [check for check in trial.checks if not (fair_only and check.skilled_only)]
                if (outcome := trial_outcome(checks)) in _NO_STATE:
                    left_out[outcome] += 1  # the format has no third state, and a missing file is passed over
                    continue
                run = _write_run(report, trial, checks, case / names[arm] / f"run-{number}")
                place = {"eval_id": eval_id, "eval_name": id, "configuration": names[arm]}
                runs.append({**place, "run_number": number, **run})
    notes = [*report.headlines, *(block.text for block in report.outline if block.kind in ("finding", "quote", "text"))]
    notes += [caveat.text for caveat in report.caveats]
    notes += [f"Trials left out because they {_NO_STATE[outcome]}: {number}." for outcome, number in left_out.items()]
    notes += ["Checks and scenarios that need the skill are left out of both arms."] if fair_only else []
    _write_json(folder / "benchmark.json", _benchmark(report, trials, list(names.values()), runs, notes))


def _configurations(arms: set[str]) -> dict[str, str]:
    """Each arm's folder. The format's readers take the first two for their difference."""
    names = {arm: name for arm, name in _CONFIGURATIONS.items() if arm in arms}
    for number, arm in enumerate(sorted(arms - names.keys()), 1):
        names[arm] = f"variant-{number}-{_slug(arm)}"
    return names


def _clear(folder: Path) -> None:
    """Remove an earlier export, whose trials would be counted with these. Anyone else's results are left alone."""
    cases, benchmark = [case for case in folder.glob("eval-*") if case.is_dir()], folder / "benchmark.json"
    if not cases and not benchmark.exists():
        return
    ours = False
    with suppress(OSError, ValueError, KeyError, TypeError):
        ours = json.loads(benchmark.read_bytes())["metadata"]["generator"] == _GENERATOR
    if not ours:
        raise InputError("already holds results that skilljudge did not write. Name another folder.", folder)
    for case in cases:
        shutil.rmtree(case)


def _write_run(report: Report, trial: TrialResult, checks: Sequence[CheckResult], folder: Path) -> dict[str, Any]:
    measured = [check for check in checks if check.measured]
    expectations = [{"text": c.text, "passed": c.status == "pass", "evidence": _evidence(c)} for c in measured]
    passed = sum(check.status == "pass" for check in measured)
    counts = {"passed": passed, "failed": len(measured) - passed, "total": len(measured)}
    summary = {**counts, "pass_rate": round(passed / len(measured), 4)}
    notes = [
        *trial.notes,
        *(f"{c.status}: {c.text} ({c.reason})" for c in checks if c.outcome in ("error", "unverified")),
    ]
    notes += ["The model was a script."] if trial.scripted else []
    grading = {"expectations": expectations, "assertion_results": expectations, "summary": summary}
    metrics = _known(total_tool_calls=trial.tool_calls)
    grading |= {"execution_metrics": metrics, "user_notes_summary": {"needs_review": notes}}
    _write_json(folder / "grading.json", grading)

    usage, seconds = trial.usage, trial.seconds
    tokens = None if usage.input_tokens is None else usage.input_tokens + (usage.output_tokens or 0)
    milliseconds = None if seconds is None else round(1000 * seconds)
    timing = _known(total_tokens=tokens, duration_ms=milliseconds, total_duration_seconds=seconds)
    _write_json(folder / "timing.json", timing)
    _write_outputs(report.run.transcript_of(trial), folder / "outputs")
    result = {**summary, **_known(time_seconds=seconds, tokens=tokens, tool_calls=trial.tool_calls)}
    return {"result": result, "expectations": expectations, "notes": notes}


def _evidence(check: CheckResult) -> str:
    decided = [f"({', '.join(found)})"] if (found := marks(check)) else []
    return " ".join([check.reason, *(f'"{evidence.quote}"' for evidence in check.evidence), *decided]).strip()


def _write_outputs(transcript: Path | None, folder: Path) -> None:
    """The viewer knows a trial by this folder, and shows the files at its top."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        facts = read_facts(transcript) if transcript else None
    except InputError:
        return
    if facts and facts.answer:
        write_whole(folder / "answer.md", publishable(facts.answer.text))
    for number, file in enumerate(facts.files.values() if facts else (), 1):
        name = f"{number}-{_slug(publishable(file.relative))}"
        product = facts.events[file.event].product if facts else None
        if product and product.picture:
            kind = product.picture.media_type.partition("/")[2]
            write_whole(folder / f"{name}.{kind}", base64.b64decode(product.picture.data))
        elif file.content is not None:
            write_whole(folder / (f"{name}.md" if product else name), publishable(file.content))


def _benchmark(
    report: Report,
    trials: Sequence[TrialResult],
    names: Sequence[str],
    runs: Sequence[dict[str, Any]],
    notes: Sequence[str],
) -> dict[str, Any]:
    arms: dict[str, dict[str, Any]] = {}
    for name in names:
        for measure in _DECIMALS:
            if values := [r["result"][measure] for r in runs if r["configuration"] == name and measure in r["result"]]:
                spread = stdev(values) if len(values) > 1 else 0.0
                figures = {"mean": fmean(values), "stddev": spread, "min": min(values), "max": max(values)}
                arms.setdefault(name, {})[measure] = {key: round(value, 4) for key, value in figures.items()}
    first = arms.get(names[0], {})
    second = arms.get(names[1], {}) if len(names) > 1 else {}
    delta = {
        measure: f"{first[measure]['mean'] - second[measure]['mean']:+.{decimals}f}"
        for measure, decimals in _DECIMALS.items()
        if measure in first and measure in second
    }
    info = report.run.info
    metadata = {
        "generator": _GENERATOR,
        "skill_name": ", ".join(info.suite_skills or sorted({name for s in info.scenarios for name in s.skills})),
        "skill_path": "",
        "executor_model": ", ".join(sorted({trial.model for trial in trials if trial.model})) or trials[0].agent,
        "analyzer_model": ", ".join(report.judges),
        "timestamp": f"{info.started.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "evals_run": sorted({run["eval_id"] for run in runs}),
        "runs_per_configuration": max((run["run_number"] for run in runs), default=0),
    }
    return {"metadata": metadata, "runs": runs, "run_summary": {**arms, "delta": delta}, "notes": notes}


def _known(**values: float | None) -> dict[str, float]:
    return {name: value for name, value in values.items() if value is not None}


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9._]+", "-", name)[-80:].strip("-")


def _write_json(path: Path, document: Any) -> None:
    write_whole(path, json.dumps(published(document), indent=2) + "\n")
