"""Measures judges against labelled rows, through the same view, wording and panel as grading."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tqdm import tqdm

from skilljudge.analysis.calibration import Graded, Measurement
from skilljudge.core.concurrency import for_each
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError, SkilljudgeError
from skilljudge.core.events import Usage
from skilljudge.core.results.cache import Cache, digest, open_cache
from skilljudge.core.results.labels import (
    Label,
    SavedCalibration,
    labels_file,
    read_labels,
    save_calibration,
    saved_calibrations,
)
from skilljudge.core.results.records import Outcome
from skilljudge.judge.base import Judgement
from skilljudge.judge.panel import Panel, judge_readiness, open_panel
from skilljudge.judge.view import build_view
from skilljudge.judge.wording import question
from skilljudge.llm.base import total_usage
from skilljudge.pipeline.eligibility import admitted, is_broken
from skilljudge.sandbox.redact import config_secrets
from skilljudge.transcripts.extract.extraction import extract, read_facts
from skilljudge.transcripts.read import answer_transcript

_AT_ONCE = 8
_SAVED_FIGURES = ("passes_right", "fails_right", "accuracy", "balanced_accuracy", "kappa", "false_pass_rate")


async def calibrate(
    config: Config, labels: Path, prompts: Sequence[Path] = (), limit: int | None = None, seed: int = 0
) -> list[Measurement]:
    """A measurement for each judge with each folder of templates. Each is saved as soon as it is whole."""
    file = labels_file(labels)
    rows = sample(read_labels(file), limit, seed)
    at_once = config.judging.requests or config.jobs or _AT_ONCE
    measurements = []
    async with AsyncExitStack() as stack:
        settings = _settings_to_compare(config, prompts)
        cache = open_cache(config)
        stack.callback(cache.close)
        panels = []
        for each in settings:
            panels.append(open_panel(each, cache, at_once))
            stack.push_async_callback(panels[-1].close)
        for each, panel in zip(settings, panels, strict=True):
            measurements.append(await _measure(each, panel, rows, at_once))
            if not measurements[-1].broke:
                _save(config, measurements[-1], panel.fingerprint(), file)
    return measurements


def current_calibrations(config: Config, judge: str) -> list[SavedCalibration]:
    """What was measured of this judge as it now is. Another model, template or threshold makes another judge."""
    if saved := saved_calibrations(config, judge):
        with suppress(SkilljudgeError):
            fingerprint = open_panel(_alone(config, judge), Cache(None), 1).fingerprint()
            return [calibration for calibration in saved if calibration.fingerprint == fingerprint]
    return []


def sample(rows: Sequence[Label], limit: int | None, seed: int) -> list[Label]:
    """A larger sample holds every smaller one of the same seed, so their cached verdicts are not bought again."""
    drawn = sorted(range(len(rows)), key=lambda number: digest(str(seed), number))[:limit]
    return [rows[number] for number in sorted(drawn)]


def _alone(config: Config, judge: str, prompts: Path | None = None) -> Config:
    judging = config.judging.model_copy(update={"prompts": prompts or config.judging.prompts})
    return config.model_copy(update={"judge": (judge,), "judging": judging, "batch": False})


def _settings_to_compare(config: Config, prompts: Sequence[Path]) -> list[Config]:
    judges = [judge for judge in dict.fromkeys(config.judge) if judge != "none"]
    if not judges:
        raise InputError(
            'the judge "none" gives no verdicts, so there is nothing to measure. Name another with --judge.'
        )
    for folder in prompts:
        if not folder.is_dir():
            raise InputError("--prompts must name a folder of templates", folder)
    if prompts and judges == ["local"]:
        raise InputError("--prompts needs a judge that reads templates, and the local judge does not. Add --judge.")
    for judge in judges:
        if not (found := judge_readiness(judge, config)).ready:
            raise InputError(str(found))
    folders = list(dict.fromkeys([config.judging.prompts, *(folder.absolute() for folder in prompts)]))
    return [
        _alone(config, judge, folder) for judge in judges for folder in (folders[:1] if judge == "local" else folders)
    ]


async def _measure(config: Config, panel: Panel, rows: Sequence[Label], at_once: int) -> Measurement:
    """Rows about one response are asked together, as a trial's assertions are."""
    [judge] = config.judge
    groups: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for number, row in enumerate(rows):
        groups[row.query, row.response, row.skills].append(number)
    outcomes: dict[int, Outcome] = {}
    bill: list[Usage] = []

    async def grade(numbers: list[int]) -> None:
        judgement = await _judge(config, panel, [rows[number] for number in numbers])
        outcomes.update({number: judgement.outcomes[f"b{place}"] for place, number in enumerate(numbers, 1)})
        bill.append(judgement.usage)
        progress.update(len(numbers))

    with tqdm(desc=judge, total=len(rows), unit="row", leave=False, file=sys.stderr, disable=None) as progress:
        await for_each(groups.values(), grade, at_once)
    graded = [Graded(row, outcomes[number]) for number, row in enumerate(rows)]
    return Measurement(judge, None if judge == "local" else config.judging.prompts, graded, total_usage(bill))


async def _judge(config: Config, panel: Panel, rows: Sequence[Label]) -> Judgement:
    questions = [replace(question(row.assertion), id=f"b{place}") for place, row in enumerate(rows, 1)]
    source = rows[0].response
    try:
        facts = read_facts(source) if isinstance(source, Path) else extract(answer_transcript(source))
    except InputError as error:
        return Judgement({each.id: Outcome.broke("input", str(error)) for each in questions})
    transcript = facts.transcript
    if is_broken(transcript.ending):
        broken = Outcome.broke("agent", f"the run did not finish: {transcript.ending_reason or transcript.ending}")
        return Judgement({each.id: broken for each in questions})
    judgement = await panel.grade(
        build_view(rows[0].query or transcript.query or "", facts, rows[0].skills).masked(config_secrets(config)),
        questions,
    )
    outcomes = {id: admitted(outcome, transcript.ending, config) for id, outcome in judgement.outcomes.items()}
    return replace(judgement, outcomes=outcomes)


def _save(config: Config, measurement: Measurement, fingerprint: str, file: Path) -> None:
    found = measurement.agreement
    figures = {name: getattr(found, name) for name in _SAVED_FIGURES}
    values: dict[str, Any] = {name: estimate.value if estimate else None for name, estimate in figures.items()}
    calibration = SavedCalibration(
        judge=measurement.judge,
        fingerprint=fingerprint,
        labels=file.name,
        date=datetime.now(UTC),
        rows=found.rows,
        unjudged=found.unjudged,
        **values,
    )
    save_calibration(config, calibration, str(file.resolve()))
