import csv
import io
from pathlib import Path

import pytest

from skilljudge.core.events import Evidence, Usage
from skilljudge.reports.spreadsheet import render
from tests.support.graded import arms, check, report_of, trial


def test_there_is_a_row_for_each_check_and_an_unknown_figure_is_empty():
    trials = [*arms("a", "P", "F", usage=Usage(input_tokens=7)), trial("b", "skilled", reason="agent: crashed")]
    rows = list(csv.DictReader(io.StringIO(render(report_of(Path("run"), trials)))))
    assert [row["status"] for row in rows] == ["pass", "pass", "skipped", "fail", ""]
    assert (rows[0]["input_tokens"], rows[0]["cost_usd"], rows[0]["diagnosis"]) == ("7", "", "helps")
    assert [row["check_diagnosis"] for row in rows[:2]] == ["", "helps"]
    assert (rows[-1]["trial_status"], rows[-1]["trial_reason"]) == ("error", "agent: crashed")


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+A1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", "a;=1", "a\n=1"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_cell_becomes_a_formula_whatever_the_spreadsheet_splits_on(text, delimiter):
    hostile = check("F", text, text, reason=text, evidence=(Evidence(0, 0, 1, text),))
    written = render(report_of(Path("run"), [trial(text, "skilled", hostile, agent=text, model=text)]))
    cells = [cell for row in csv.reader(io.StringIO(written), delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@＝"))]
    assert text.strip()[-2:] in written
