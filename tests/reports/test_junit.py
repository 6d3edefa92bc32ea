from pathlib import Path

from junitparser import Error, Failure, JUnitXml, Skipped

from skilljudge.core.events import Evidence
from skilljudge.reports.junit import render
from tests.support.graded import arms, check, report_of, trial


def parsed(trials, **fields):
    Path("junit.xml").write_text(render(report_of(Path("run"), trials, **fields)), encoding="utf-8")
    return JUnitXml.fromfile("junit.xml")


def outcomes(xml):
    return {case.name: [type(result) for result in case.result] for suite in xml for case in suite}


def test_errors_are_errors_and_not_failures():
    xml = parsed(arms("a", "PFEU", seconds=2))
    assert list(outcomes(xml).values()) == [[], [Failure], [Error], [Skipped]]
    assert (xml.tests, xml.failures, xml.errors, xml.skipped, xml.time) == (4, 1, 1, 1, 8)


def test_a_failure_carries_its_evidence_without_control_characters():
    failed = check("F", reason="It leaks ]]> <b>", evidence=(Evidence(3, 0, 5, "print(\x1b[31m\x00key\uffff)"),))
    ((case,),) = parsed([trial("a", "skilled", failed)])
    assert case.result[0].message == "Signs the payment"
    assert "It leaks ]]> <b>" in case.result[0].text
    assert "> print(\\x1b[31m\\x00key\ufffd)" in case.result[0].text


def test_a_failing_baseline_is_good_news_and_only_the_baseline_command_fails_on_a_verdict():
    trials = arms("good", "", "FFF") + arms("easy", "", "PPP") + arms("broken", "", "FEE")
    assert list(outcomes(parsed(trials, command="baseline")).values()) == [[Error], [Failure], []]
    assert list(outcomes(parsed(trials, command="grade")).values()) == [[Error], [Skipped], []]


def test_a_run_that_stopped_early_is_not_green():
    assert outcomes(parsed(arms("a", "P"), incomplete="the key was refused"))["complete"] == [Error]
