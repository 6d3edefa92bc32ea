import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from skilljudge.core.results.run_folder import RunFolder
from skilljudge.transcripts.read import read_transcript
from tests.support.environment import REPO
from tests.support.golden import function

EXAMPLES = REPO / "examples" / "golden"
POLICY = ("cache_policy/cases.jsonl", "--subject", "command:python cache_policy/policy.py")
MIXED = """
- {id: right, input: 1, expected: 1}
- {id: ../<b>wrong</b>, input: 2, expected: 1}
- {id: broken, input: 0, expected: null}
"""


def cases(text):
    Path("cases.yaml").write_text(text)
    return "cases.yaml"


@pytest.mark.parametrize("file", sorted((EXAMPLES / "skillware").iterdir()), ids=lambda file: file.stem)
@pytest.mark.slow
def test_the_skillware_examples_pass_by_the_command_that_heads_them(cli, file):
    shutil.copytree(EXAMPLES, "examples/golden")
    heading = file.read_text().replace("\\\n#", "").partition("\n")[0]
    done = cli(*shlex.split(heading.removeprefix("# skilljudge")), "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    trials = json.loads(done.stdout)["trials"]
    assert [trial["status"] for trial in trials] == ["pass"] * file.read_text().count("\n  - id: ")


@pytest.mark.slow
def test_a_policy_corpus_passes_and_one_wrong_expectation_fails_it(cli):
    shutil.copytree(EXAMPLES / "cache_policy", "cache_policy")
    done = cli("golden", *POLICY, "--out", "run")
    assert done.returncode == 0
    assert "7 passed, 0 failed, 0 errors; pass rate 100%" in done.stdout
    assert re.search(r"median [\d.]+ m?s, p95 [\d.]+ m?s", done.stdout)
    assert len(done.stdout.splitlines()) == 4

    file = Path(POLICY[0])
    file.write_text(file.read_text().replace('"stale"', '"fresh"', 1))
    done = cli("golden", *POLICY, "--out", "run")
    assert done.returncode == 1
    assert "cases/at-the-limit" in done.stdout
    assert 'output: expected "fresh", got "stale"' in done.stdout
    assert "6 passed, 1 failed" in done.stdout
    assert [trial.status for trial in RunFolder.open(Path("run")).trials()].count("pass") == 6


def test_a_golden_run_is_an_ordinary_run(cli):
    done = cli("golden", cases(MIXED), "--subject", function("def f(n): return 1 / n"), "--json", "--jobs", 3)
    run = json.loads(done.stdout)
    assert done.returncode == 1
    wrong, broken, right = run["trials"]
    assert [(trial["status"], trial["ending"]) for trial in (wrong, broken, right)] == [
        ("fail", "completed"),
        ("error", "error"),
        ("pass", "completed"),
    ]
    assert (run["latency"]["cases"], run["totals"]["skilled"]["rate"]) == (2, 0.5)
    assert [scenario["baseline"] for scenario in run["scenarios"]] == [None] * 3
    assert Path(wrong["transcript"]).parent == Path(run["run"], "transcripts")
    [evidence] = right["checks"][0]["evidence"]
    event = read_transcript(Path(right["transcript"])).events[evidence["event"]]
    assert (event.kind, event.text[evidence["start"] : evidence["end"]]) == ("tool_result", "1.0")
    for format in ("html", "markdown", "junit", "csv"):
        report = cli("report", "--format", format, "--output", "-").stdout
        assert "expected 1, got 0.5" in report, format
        assert "ZeroDivisionError" in report, format
        assert "has changed since" not in report
        assert ("Latency" in report, "ith the skills" in report.partition("<script")[0]) == (
            format in ("html", "markdown"),
            False,
        )


def test_errors_exit_3_and_the_same_one_is_shown_once(cli):
    done = cli("golden", cases(MIXED), "--subject", "command:true")
    assert done.returncode == 3
    assert done.stdout.count("printed nothing") == 1
    assert "0 passed, 0 failed, 3 errors" in done.stdout
    assert "pass rate" not in done.stdout


@pytest.mark.parametrize(
    ("flags", "code"), [(("--fail-under", 0.5), 0), (("--fail-under", 0.6), 1), (("--tolerance", 1), 0)]
)
def test_flags_decide_the_exit_code(cli, flags, code):
    file = cases("- {input: 1, expected: 1}\n- {input: 2, expected: 1}")
    assert cli("golden", file, "--subject", "command:cat", *flags).returncode == code


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("--subject", "python:gone:f"), 'no module "gone"'), (("--subject", "command:cat"), "cannot be mocked")],
)
def test_wrong_usage_exits_2_and_leaves_no_run(cli, arguments, message):
    done = cli("golden", cases("- {input: 1, expected: 1, http: [{url: 'http://a.test'}]}"), *arguments)
    assert done.returncode == 2
    assert message in done.stderr
    assert not Path(".skilljudge").exists()


def test_a_key_in_the_output_is_compared_but_not_saved(cli, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-token-4711")
    subject = function("import os\ndef f(_): print(os.environ); return {'key': os.environ['SHOP_TOKEN'], 'n': 1}")
    file = cases("- {input: 0, expected: {key: made-up-token-4711, n: 2}}\n- {input: 0, expected: {n: 1}}")
    done = cli("golden", file, "--subject", subject, "--out", "run", "--json")
    check = json.loads(done.stdout)["trials"][0]["checks"][0]
    assert (check["reason"], check["evidence"][0]["quote"]) == ("output.n: expected 2, got 1", '"n": 1')
    assert not any("token-4711" in path.read_text() for path in Path("run").rglob("*.json*"))


def test_long_integers_stay_whole_in_the_verdict_and_the_transcript(cli):
    wei = 2**80 + 1
    done = cli("golden", cases(f"- {{wei: {wei}, expected: {{wei: {wei - 1}}}}}"), "--subject", "command:cat", "--json")
    [trial] = json.loads(done.stdout)["trials"]
    assert trial["status"] == "fail"
    assert all(str(wei) in event.text for event in read_transcript(Path(trial["transcript"])).events)


@pytest.mark.slow
def test_an_interrupted_run_keeps_what_was_done():
    subject = function("import time\ndef f(n):\n if n: open('waiting', 'w'); time.sleep(600)\n return n")
    file = cases("- {input: 0, expected: 0}\n- {input: 1, expected: 1}")
    command = [sys.executable, "-m", "skilljudge", "golden", file, "--subject", subject, "--jobs", "1", "--out", "run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        while process.poll() is None and not Path("waiting").exists():
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert "stopped early" in process.communicate()[0]
    assert process.returncode == 3
    assert [trial.status for trial in RunFolder.open(Path("run")).trials()] == ["pass"]


def test_a_passed_value_is_saved_nowhere_whatever_its_name(cli, monkeypatch):
    monkeypatch.setenv("DB_LOGIN", "dummy9x7Q2mValue")
    subject = function("import os\ndef f(given): return os.environ['DB_LOGIN']")
    done = cli("golden", cases("- {input: 1, expected: x}"), "--subject", subject, "--pass-env", "DB_*", "--out", "out")
    saved = "".join(file.read_text() for file in Path("out").rglob("*.json*"))
    assert done.returncode == 1 and "[redacted]" in saved
    assert "9x7Q2m" not in saved + done.stdout
