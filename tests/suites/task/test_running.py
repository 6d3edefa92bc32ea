"""Tasks through the one pipeline."""

import json
import shutil
import signal
from pathlib import Path

import pytest

import skilljudge
from skilljudge.core.metadata import read_metadata
from tests.pipeline.test_cluster import cluster  # noqa: F401 (a fixture)
from tests.pipeline.test_resuming import start, wait_until
from tests.support.agents import processes_with, put, put_skill
from tests.support.judges import LoopbackJudge
from tests.support.tasks import (
    SOLVES_LEDGER,
    TASKS,
    answer_of,
    copy_task,
    new_task,
    only_trial,
    script_agent,
    verifier_of,
)

pytestmark = pytest.mark.usefixtures("sandbox")

SOLVES_WITH_THE_SKILL = f'test -d "$AGENT_SKILLS/rounding" && {SOLVES_LEDGER}; echo $RANDOM$RANDOM'


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.mark.parametrize(("agent", "code", "status", "reward"), [("oracle", 0, "pass", 1), ("nop", 1, "fail", 0)])
def test_a_sound_task_passes_the_oracle_and_fails_nop(agent, code, status, reward, cli, any_bubblewrap):
    done = cli("run", "--scenarios", TASKS, "--agent", agent, "--json")
    trials = json.loads(done.stdout)["trials"]
    assert done.returncode == code and json.loads(done.stdout)["caveats"] == []
    assert [(t["scenario"], t["status"], t["checks"][0]["details"]["reward"]) for t in trials] == [
        ("ledger", status, reward),
        ("stock", status, reward),
    ]


def test_a_pass_quotes_the_verifier_and_says_that_the_environment_is_approximate(cli):
    copy_task()
    trial = only_trial(agent="oracle", out="out")
    assert [(e.quote, e.source) for e in verifier_of(trial).evidence] == [
        ("the amounts match", "output"),
        ("reward: 1", "output"),
    ]
    assert "approximate" in trial.notes[0] and "1 RUN step was not applied" in trial.notes[0]
    for format in ("html", "markdown", "junit", "csv"):
        assert cli("report", "out", "--format", format, "--output", "report").returncode == 0
        assert "ledger" in Path("report").read_text()


@pytest.mark.parametrize(
    ("test", "status", "said"),
    [
        ("echo 0.25 > reward.txt", "fail", "reward 0.25"),
        (r"printf '\xef\xbb\xbf 1.0\r\n' > reward.txt; exit 3", "pass", "reward 1"),
        ("""echo '{"reward": 1, "tests": 12}' > reward.json; echo 0 > reward.txt""", "pass", "reward 1"),
        ("""echo '{"a": 1, "b": 0}' > reward.json""", "fail", "reward 0.5"),
        ("exit 7", "error", "exited with code 7 and left no reward"),
        ("touch reward.txt", "error", "should hold a number"),
        ("echo PASS > reward.txt", "error", "not 'PASS'"),
        ("echo nan > reward.txt", "error", "from 0 to 1, not nan"),
        ("echo 85 > reward.txt", "error", "from 0 to 1, not 85"),
        ("echo {} > reward.json", "error", "holds no number"),
        ("echo '{' > reward.json; echo 1 > reward.txt", "error", "should hold JSON"),
        ("echo 1 > other; ln -s other reward.txt", "error", "left no reward"),
        ("mkfifo reward.txt", "error", "left no reward"),
        ("PATH=/none\npytest; echo 0 > reward.txt", "error", "tests never ran: it found no pytest"),
        ("echo 1 > reward.txt; sleep 60", "error", "timed out after 2 s"),
    ],
)
def test_a_reward_is_kept_as_it_is_or_is_an_error(test, status, said):
    new_task(test=f"cd /logs/verifier; {test}", settings=f"[verifier]\ntimeout_sec = {2 if 'sleep' in test else 60}")
    trial = only_trial(agent="nop")
    assert trial.status == status and said in verifier_of(trial).reason


def test_the_mean_reward_is_given_both_ways(cli):
    for name, reward in {"full": "1", "half": "0.5", "broken": "oops"}.items():
        new_task(name, test=f"echo {reward} > /logs/verifier/reward.txt")
    assert "75.0 with errors left out, 50.0 with errors as zero" in cli("run", "--agent", "nop").stdout


@pytest.mark.parametrize(
    ("then", "status", "ending"),
    [("true", "pass", "error"), ("echo working; sleep 60", "pass", "interrupted"), ("exit 9", "error", "error")],
)
def test_the_verifier_runs_after_silence_or_a_time_out_but_not_after_a_crash(then, status, ending):
    settings = copy_task() / "task.toml"
    put(settings, settings.read_text().replace("120", "2" if "sleep" in then else "120"))
    script_agent(f"{SOLVES_LEDGER}; {then}")
    trial = only_trial()
    assert (trial.status, trial.ending) == (status, ending)
    assert (read_metadata(Path(trial.transcript)).verification is None) == (status == "error")


@pytest.mark.parametrize("phase", ["agent", "verifier"])
def test_ctrl_c_is_no_result_and_leaves_nothing_running(phase, tmp_path):
    waits = f"exec -a {tmp_path.name}-waits sleep 60"
    new_task(test=f"echo 1 > /logs/verifier/reward.txt; {waits}")
    script_agent(waits if phase == "agent" else "echo done")
    process = start("run", "--json")
    wait_until(lambda: processes_with(f"{tmp_path.name}-waits"))
    process.send_signal(signal.SIGINT)
    (trial,) = json.loads(process.communicate(timeout=30)[0])["trials"]
    assert (process.returncode, trial["status"]) == (3, "error")
    assert processes_with(f"{tmp_path.name}-waits") == []


def test_a_baseline_is_reused_until_the_environment_or_the_verifier_changes(cli):
    task = copy_task()
    script_agent(SOLVES_WITH_THE_SKILL)

    def reused():
        return [trial.reused for trial in skilljudge.run(baseline=True, trials=1).trials if trial.arm == "baseline"]

    assert skilljudge.baseline(trials=1).as_json()["scenarios"][0]["baseline"] == "discriminates"
    append(task / "environment/skills/rounding/SKILL.md", "More advice.\n")
    assert reused() == [True]
    for file, what in (("environment/data/amounts.txt", "environment"), ("tests/test.sh", "verifier")):
        append(task / file, "\n")
        assert f"the task's {what} changed" in " ".join(cli("check").stdout.split())
        assert reused() == [False]


def test_a_resumed_run_and_a_later_grade_have_the_verifiers_result(project, tmp_path, monkeypatch):
    task = copy_task()
    script_agent(SOLVES_WITH_THE_SKILL)
    answer = answer_of(only_trial(out="out"))
    Path("out/results.jsonl").unlink()
    monkeypatch.chdir(moved := shutil.copytree(project, tmp_path / "moved"))
    resumed = only_trial(out="out")
    assert (resumed.status, answer_of(resumed)) == ("pass", answer)
    assert [trial.status for trial in skilljudge.grade("out").trials] == ["pass"]

    append(moved / task.relative_to(project) / "tests/test.sh", "\n")
    assert "the verifier has changed" in skilljudge.grade("out").trials[0].reason
    assert answer_of(only_trial(out="out")) != answer


def test_retry_errors_launches_again_where_the_verifier_broke():
    new_task(test="exit 1")
    script_agent("echo $RANDOM$RANDOM")
    answer = answer_of(only_trial(out="out"))
    assert answer_of(only_trial(out="out")) == answer != answer_of(only_trial(out="out", retry_errors=True))


def test_a_transcript_without_a_verifiers_result_is_an_error():
    copy_task()
    put(Path("ledger.md"), "I rounded them all.")
    assert "no verifier's result" in skilljudge.grade("ledger.md").trials[0].reason


def test_a_users_assertions_and_rules_come_on_top_and_spare_the_oracle(monkeypatch):
    ours = 'expected_behavior = ["Says how it breaks ties"]\nchecks = [{type = "contains", value = "even"}]'
    append(copy_task() / "task.toml", f"[metadata.skilljudge]\n{ours}\n")
    script_agent(f"{SOLVES_LEDGER}; echo 'Each tie went to the even cent.'")
    assert skilljudge.run(agent="oracle", judge="anthropic:no-key").exit_code == 0
    with LoopbackJudge() as judge:
        judge.point_at(monkeypatch)
        trial = only_trial(judge="openai:any")
    assert [check.id for check in trial.checks if check.status == "pass"] == ["verifier", "r1", "b1"]
    assert "the amounts match" not in str(judge.requests)


def test_a_task_without_skills_gets_the_suites():
    new_task()
    put_skill(Path("skills"), "mine")
    script_agent('ls "$AGENT_SKILLS"')
    assert answer_of(only_trial()) == "mine\n"


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [
        (None, ("tasks/ledger", "skilled")),
        ("default", ("ledger", "baseline")),
        ("with-skills", ("ledger", "skilled")),
        ("extra", ("stock", "baseline")),
        ("extra-with-skills", ("stock", "skilled")),
    ],
)
def test_a_dataset_chooses_the_folder_and_the_arm(dataset, expected):
    copy_task("ledger", "bench/tasks")
    copy_task("stock", "bench/tasks-extra")
    run = skilljudge.run(scenarios="bench", dataset=dataset, agent="oracle")
    assert [(trial.scenario, trial.arm) for trial in run.trials] == [expected]
    assert run.exit_code == 0 and not Path("baselines").exists()


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--dataset", "extra"], "needs a tasks-extra/ folder"),
        (["--dataset", "all"], "'with-skills'"),
        (["--dataset", "default", "--baseline"], "nothing to compare"),
        (["--agent", "oracle"], "the oracle needs solution/solve.sh"),
        (["--agent", "nop", "--sandbox", "none"], "only in its sandbox"),
        (["--agent", "nop", "--rootfs", "nowhere"], "no rootfs is here"),
        (["--agent", "api:openai:any"], "Name an agent CLI"),
    ],
)
def test_what_cannot_work_is_refused_before_any_launch(flags, said, cli):
    new_task()
    done = cli("run", *flags)
    assert done.returncode == 2 and said in " ".join(done.stderr.split())


def test_without_bubblewrap_a_task_is_refused_with_the_way_out(cli, monkeypatch, tmp_path):
    new_task()
    monkeypatch.setenv("PATH", str(tmp_path))
    done = cli("run", "--agent", "nop")
    assert done.returncode == 2 and "apt install bubblewrap" in done.stderr and "Docker" in done.stderr


def test_an_image_that_cannot_be_used_is_named(cli):
    new_task()
    put(Path("manifest.json"), {"default_image": "example/base:1"})
    done = cli("run", "--agent", "nop", "--task-manifest", "manifest.json")
    assert "example/base:1 is not used" in done.stderr and "rootfs" in done.stderr


def test_a_task_runs_on_a_ray_cluster(cluster, cli):  # noqa: F811
    copy_task()
    script_agent(SOLVES_WITH_THE_SKILL)
    done = cli("run", "--baseline", "--trials", 1, "--agent", "bot", "--agent", "oracle", "--executor", "ray", "--json")
    assert {(t["agent"], t["arm"]): t["status"] for t in json.loads(done.stdout)["trials"]} == {
        ("bot", "skilled"): "pass",
        ("bot", "baseline"): "fail",
        ("oracle", "skilled"): "pass",
        ("oracle", "baseline"): "pass",
    }
