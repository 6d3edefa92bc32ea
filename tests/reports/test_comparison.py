import csv
import io
import json
from pathlib import Path

import pytest
from junitparser import Failure, JUnitXml

import skilljudge
from tests.support.versions import start_repository, write_skill

HOSTILE = "Use float </pre><script>alert(1)</script> ```"


@pytest.fixture
def report(cli):
    start_repository()
    write_skill("money", f"Say {HOSTILE}")
    assert skilljudge.run(against="main", out="out").exit_code == 1
    return lambda format: cli("report", "out", "--format", format, "--output", "-").stdout


def test_every_format_leads_with_what_got_worse(report, cli):
    page, comment = report("html"), report("markdown")
    assert "<h1>Worse than previous" in page and '<span class="removed">-Say Use Decimal.</span>' in page
    assert "<script>alert" not in page
    assert comment.split("\n\n")[1].startswith("**Worse than previous") and f"+Say {HOSTILE}\n````" in comment
    assert 'previous passed 4 of 4: "Decimal"' in comment

    cases = [case for suite in JUnitXml.fromstring(report("junit").encode()) for case in suite]
    assert [(case.name, [type(one) for one in case.result]) for case in cases] == [
        ("money r1 (mine)", [Failure]),
        ("money t1 (mine)", []),
    ]
    rows = csv.DictReader(io.StringIO(report("csv")))
    assert {(row["check"], row["change"]) for row in rows if row["arm"] == "previous"} == {
        ("t1", "same"),
        ("r1", "worse"),
    }

    assert cli("report", "out", "--format", "skill-creator").stdout.startswith("Worse than previous")
    assert "Worse: money r1" in str(json.loads(Path("out/skill-creator/benchmark.json").read_text())["notes"])
