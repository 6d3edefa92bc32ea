"""Grading a `machine_checkable` string: from what its toolchains report to an outcome with evidence."""

import re
from dataclasses import dataclass, replace

from skilljudge.checks.code.programs import require_confinement
from skilljudge.checks.code.report import Report, Unmeasured, counted
from skilljudge.checks.code.source import Source
from skilljudge.checks.code.toolchain import Submission, Toolchain
from skilljudge.checks.visibility import lost_events, unseen_content, unseen_files
from skilljudge.core.errors import InputError
from skilljudge.core.results.records import NEEDS_WORKSPACE, Outcome
from skilljudge.core.scenario import GradingContext

_SHOWN = 5
_KEPT = 50
_PROGRAMMING = {"typescript", "javascript", "jsx", "rust", "python"}
_WORST_FIRST = ("fail", "error", "skipped", "pass")


@dataclass(frozen=True)
class CodePasses:
    """The agent's code passes the toolchains that a string names."""

    text: str
    toolchains: tuple[Toolchain, ...]

    def grade(self, context: GradingContext) -> Outcome:
        """To leave a block out for the words around it is a guess, so the verdict must hold with the block too."""
        if lost := lost_events(context.facts):
            return lost
        submission = Submission(context, self.text)
        outcome = self._grade_all(submission)
        if outcome.status not in ("pass", "fail") or not context.facts.code_blocks:
            return outcome
        every_block = replace(submission, heeds_prose=False)
        if self._code(every_block) == self._code(submission):
            return outcome
        other = self._grade_all(every_block)
        if (outcome.status == "pass") == (other.status == "pass"):
            return outcome
        doubt = "the words around a block may mark it as a wrong example or a piece"
        reason = f"{doubt}. Without it: {outcome.reason}. With it: {other.reason}"
        return Outcome("unverified", reason, other.evidence, details=other.details)

    def _code(self, submission: Submission) -> list[list[Source]]:
        """All that its verdict could depend on."""
        taken = [toolchain.sources(submission) for toolchain in self.toolchains]
        return [*taken, list(submission.project.sources.values())]

    def _grade_all(self, submission: Submission) -> Outcome:
        chosen = list(self.toolchains)
        if re.search(r"\w ?/ \w|\bor\b|[A-Z]\w+/[A-Z]", self.text):
            # "tsc / node --check" means whichever fits the code.
            chosen = [
                toolchain for toolchain in chosen if toolchain.sources(submission) or _hidden(toolchain, submission)
            ]
        if not chosen:
            return _nothing_found(submission, *self.toolchains)
        outcomes = sorted(
            (_grade(toolchain, submission) for toolchain in chosen), key=lambda o: _WORST_FIRST.index(o.status)
        )
        worst = [outcome for outcome in outcomes if outcome.status == outcomes[0].status]
        versions = {name: v for outcome in outcomes for name, v in outcome.details.get("versions", {}).items()}
        return replace(
            worst[0],
            reason="; ".join(dict.fromkeys(outcome.reason for outcome in worst)),
            evidence=tuple(dict.fromkeys(evidence for outcome in worst for evidence in outcome.evidence)),
        ).with_details(toolchains=[toolchain.name for toolchain in chosen], versions=versions)


def _grade(toolchain: Toolchain, submission: Submission) -> Outcome:
    hidden, sources = _hidden(toolchain, submission), toolchain.sources(submission)
    if hidden and not (sources and toolchain.per_file):
        return hidden
    if not sources:
        return _nothing_found(submission, toolchain)
    try:
        if toolchain.executes:
            require_confinement(submission.config)
        report = toolchain.examine(submission, sources)
    except Unmeasured as stop:
        return stop.outcome
    except InputError as error:
        return Outcome.broke("input", str(error))
    except OSError as error:
        return Outcome.broke("toolchain", f"{toolchain.name}: {error}")
    if not report.problems:
        facts = submission.context.facts
        is_only_an_answer = "tool_events" in facts.transcript.blind_spots  # then the pass is about that alone
        if not hidden and not is_only_an_answer:
            hidden = unseen_files(facts)
        return hidden or _outcome(toolchain, submission, sources, report)
    environment = submission.context.scenario.environment
    if environment.has_unlisted_files and not submission.context.workspace and not toolchain.per_file:
        origin = "setup" if environment.setup else "repository"
        reason = f"the files of the scenario's {origin} are gone; without them: {report.problems[0]}"
        return Outcome.skipped("unreadable", reason).with_details(**{NEEDS_WORKSPACE: True})
    return _outcome(toolchain, submission, sources, report)


def _hidden(toolchain: Toolchain, submission: Submission) -> Outcome | None:
    return next((unseen_content(path) for path in submission.project.unseen if toolchain.takes(path)), None)


def _nothing_found(submission: Submission, *toolchains: Toolchain) -> Outcome:
    facts = submission.context.facts
    # A plain answer is all that was handed in, so what it lacks is lacking.
    if facts.transcript.format != "answer" and (hidden := unseen_files(facts)):
        return hidden
    subjects = " or ".join(dict.fromkeys(toolchain.subject for toolchain in toolchains))
    left_out = _left_out(submission, *toolchains)
    others = sorted(
        ({source.language or "" for source in submission.project.sources.values()} & _PROGRAMMING)
        - _languages(toolchains)
    )
    only = f", only {', '.join(others)}" if others else ""
    reason = "; ".join([f"no {subjects} found in the agent's files or answer{only}", *_left_out_words(left_out)])
    return Outcome.failed(reason).with_details(left_out=left_out)


def _outcome(toolchain: Toolchain, submission: Submission, placed: list[Source], report: Report) -> Outcome:
    sources, events = (
        submission.project.sources | {source.path: source for source in placed},
        submission.context.facts.events,
    )
    left_out = _left_out(submission, toolchain)
    left_out["fragments"] += report.fragments
    compiled = [
        sources[path].evidence(events, report.lines.get(path)) for path in report.checked[:3] if path in sources
    ]
    located = [sources[p.path].evidence(events, p.line) for p in report.problems[:_SHOWN] if p.path in sources]
    used = ", ".join(f"{name} {version}" for name, version in report.versions.items() if not name.startswith("@types/"))
    used = f" ({used})" if used else ""
    if report.problems:
        parts = [f"{counted(len(report.problems), 'error')}{used}: {report.problems[0]}"]
        parts += map(str, report.problems[1:_SHOWN])
        if rest := report.problems[_SHOWN:]:
            parts.append(f"and {len(rest)} more")
    else:
        parts = [(report.summary or f"no errors in {counted(len(report.checked), 'file')}") + used]
    reason = "; ".join(part.removesuffix(".") for part in (*parts, *report.notes, *_left_out_words(left_out)))
    outcome = (
        Outcome.failed(reason, *(located or compiled)) if report.problems else Outcome.passed(*compiled, reason=reason)
    )
    errors = [{"path": p.path, "line": p.line, "message": p.message} for p in report.problems[:_KEPT]]
    return outcome.with_details(versions=report.versions, files=report.checked, errors=errors, left_out=left_out)


def _languages(toolchains: tuple[Toolchain, ...]) -> set[str]:
    return {language for toolchain in toolchains for language in toolchain.languages}


def _left_out(submission: Submission, *toolchains: Toolchain) -> dict[str, int]:
    return {
        kind: sum(submission.project.left_out[language, kind] for language in _languages(toolchains))
        for kind in ("fragments", "wrong")
    }


def _left_out_words(left_out: dict[str, int]) -> list[str]:
    kinds = [counted(left_out["fragments"], "fragment"), f"{counted(left_out['wrong'], 'example')} marked as wrong"]
    some = [words for words in kinds if not words.startswith("0")]
    return [f"left out {' and '.join(some)}"] if some else []
