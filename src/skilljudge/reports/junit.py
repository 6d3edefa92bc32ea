"""JUnit XML. A skilled trial is a test case. A baseline is meant to fail, so its test case is its verdict.

Any other arm is there to be compared with. Where that is `previous`, or the skill without some parts, the comparison
has the test cases and the trials have none: a check that fails in both versions is no worse.
"""

from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from skilljudge.analysis.changes import Change
from skilljudge.analysis.diagnosis import ScenarioResult
from skilljudge.core.results.records import BASELINE, PARTLY_GRADED, PREVIOUS, SKILLED, TrialResult
from skilljudge.reports import ablation, changes, preferences, wording
from skilljudge.reports.report import UNPAIRED, Report, explain, publishable, unmet, what_broke

_TAGS = {"fail": "failure", "error": "error", PARTLY_GRADED: "skipped"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report) -> str:
    root = Element("testsuites", name="skilljudge")
    for name, cases in _suites(report):
        if cases:
            suite = SubElement(
                root, "testsuite", name=name, timestamp=report.run.info.started.isoformat("T", "seconds")
            )
            notes = [(caveat.code, caveat.text) for caveat in report.caveats]
            notes += [(f"judge {judge}", trust) for judge, trust in report.judges.items()]
            if notes:
                SubElement(suite, "properties").extend([Element("property", name=n, value=v) for n, v in notes])
            suite.extend(cases)
    for element in (root, *root):
        cases = list(element.iter("testcase"))
        element.set("tests", str(len(cases)))
        for name, tag in _COUNTS.items():
            element.set(name, str(sum(case.find(tag) is not None for case in cases)))
        element.set("time", f"{sum(float(case.get('time', 0)) for case in cases):.3f}")
    for element in root.iter():
        element.text = element.text and publishable(element.text)
        element.attrib = {name: publishable(value) for name, value in element.items()}
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suites(report: Report) -> Iterator[tuple[str, list[Element]]]:
    yield from _findings(report)
    decides = report.run.info.ablation or any(change.arm == PREVIOUS for change in report.summary.changes)
    if decides:
        yield "unusable", [_trial(trial) for trial in report.trials if trial.transcript is None]
    for agent in [] if decides else report.summary.agents:
        own = [trial for trial in report.trials if trial.agent == agent.agent]
        yield agent.agent, [_trial(trial) for trial in own if trial.arm == SKILLED or trial.scenario is None]
        results = report.summary.results_of(agent.agent)
        for arm in agent.arms:
            if arm not in (SKILLED, BASELINE):
                yield f"{agent.agent} {arm}", [_beside(id, result, arm) for id, result in results if arm in result.arms]
        verdicts = [
            _verdict(id, result, report.by_result[id, agent.agent], report.run.info.command)
            for id, result in results
            if result.baseline
        ]
        yield f"{agent.agent} baseline", verdicts
    whole = [
        _case("run", gate.name, _TAGS.get(gate.status), "\n".join([gate.reason, *gate.commands]))
        for gate in report.gates
    ]
    if report.summary.incomplete:
        whole.append(_case("run", "complete", "error", f"The run stopped early: {report.summary.incomplete}"))
    yield "run", whole


def _findings(report: Report) -> Iterator[tuple[str, list[Element]]]:
    info, trials = report.run.info, report.trials
    for arm in changes.compared_arms(info):
        own = [change for change in report.summary.changes if change.arm == arm.name]
        yield f"against {arm.name}", [_change(change, trials, arm.diffs.values()) for change in own]
    cases = []
    for one in info.ablation.sections if info.ablation else ():
        tag = {"needed": None, "undecided": "error"}.get(one.verdict, "skipped")
        message = f"{ablation.LABELS[one.verdict]}, {one.tokens} tokens. {ablation.proof(one, trials)}"
        cases.append(_case(one.skill, one.heading, tag, message))
    yield "ablation", cases
    for name, own_pairs in preferences.by_arm(info.preferences).items():
        yield f"preference over {name}", [_case("preference", name, "skipped", preferences.conclusion(name, own_pairs))]


def _change(change: Change, trials: Sequence[TrialResult], diffs: Iterable[str]) -> Element:
    tag = "skipped" if change.verdict in ("worse", "undecided") else None
    if change.arm == PREVIOUS and (change.verdict == "worse" or change.may_be_worse):
        tag = "failure" if change.verdict == "worse" else "error"
    lines = [f"{change.verdict}: {change.text}", *map(changes.described, changes.sides(change, trials))]
    text = "\n".join([*lines, *(diffs if tag == "failure" else ())])
    case = _case(change.scenario, f"{change.scenario} {change.check} ({change.agent})", tag, lines[0], text)
    SubElement(case, "system-out").text = "\n".join(lines)
    return case


def _trial(trial: TrialResult) -> Element:
    failed = [check.text for check in trial.checks if check.status == "fail"]
    name = f"{trial.scenario} ({trial.agent}, trial {trial.trial})" if trial.scenario else trial.key
    problems = "\n".join(explain(check) for check in unmet(trial))
    message = "; ".join(failed if trial.status == "fail" else what_broke(trial))
    if trial.partly_graded:
        message = f"{PARTLY_GRADED}: {'; '.join(check.text for check in unmet(trial))}"
    case = _case(trial.scenario or UNPAIRED, name, _TAGS.get(trial.outcome), message, problems)
    if trial.seconds is not None:
        case.set("time", f"{trial.seconds:.3f}")
    rest = [explain(check) for check in trial.checks if check.outcome in ("pass", "skipped")]
    SubElement(case, "system-out").text = "\n".join([*trial.notes, *rest])
    return case


def _beside(id: str, result: ScenarioResult, arm: str) -> Element:
    tag = "error" if result.arms[arm].broken else "skipped"
    return _case(id, f"{id} ({result.agent}, {arm})", tag, wording.paired(result, arm))


def _verdict(id: str, result: ScenarioResult, trials: Sequence[TrialResult], command: str) -> Element:
    """Only `baseline` fails on a verdict: in `run` and `grade`, the skilled arm alone can fail."""
    if result.baseline == "discriminates":
        tag = None
    elif result.baseline_broken:
        only_open = result.arms[BASELINE].open and not result.arms[BASELINE].broken
        tag = "skipped" if only_open else "error"
    else:
        tag = "failure" if command == "baseline" and result.baseline != "exempt" else "skipped"
    message = f"{wording.verdict(result)}: {result.baseline_reason}"
    broke = dict.fromkeys(reason for trial in trials if trial.arm == BASELINE for reason in what_broke(trial))
    case = _case(id, f"{id} ({result.agent}, baseline)", tag, message, "\n".join(broke))
    advice = [f"{wording.diagnosis(result.diagnosis)}. {result.diagnosis.advice}"] if result.diagnosis else []
    SubElement(case, "system-out").text = "\n".join([message, *advice])
    return case


def _case(classname: str, name: str, tag: str | None, message: str, text: str = "") -> Element:
    case = Element("testcase", classname=classname, name=name)
    if tag:
        SubElement(case, tag, message=message).text = text or message
    return case
