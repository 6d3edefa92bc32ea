from pathlib import Path

import pytest

from skilljudge.core.config import load_config
from skilljudge.core.errors import InputError
from tests.support.agents import put

FILE = Path("skilljudge.toml")


def test_the_usual_folders_are_found_without_a_config(project):
    for name in ("skills", "evals/scenarios", "evals/baseline"):
        (project / name).mkdir(parents=True)
    config = load_config()
    assert [path.relative_to(project).as_posix() for path in (config.skills, config.scenarios, config.baselines)] == [
        "skills",
        "evals/scenarios",
        "evals/baseline",
    ]


def test_a_flag_wins_over_its_key():
    put(FILE, 'trials = 5\njobs = 2\njson = true\ncache = false\ntiers = "trigger, behaviour"')
    config = load_config(trials=1, jobs=None, cache=True)
    assert (config.trials, config.jobs, config.json_output, config.cache) == (1, 2, True, True)
    assert config.tiers == ("trigger", "behavior")


def test_a_keys_path_is_from_the_file_and_a_flags_from_here(project, monkeypatch):
    put(FILE, 'skills = "mine"')
    (project / "deep").mkdir()
    monkeypatch.chdir("deep")
    config = load_config(out="here")
    assert (config.root, config.skills, config.out) == (project, project / "mine", project / "deep" / "here")


def test_a_file_saved_by_windows_reads_the_same():
    FILE.write_bytes("trials = 5\r\n".encode("utf-16"))
    assert load_config().trials == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("jobs = 1\ntrails = 3", 'skilljudge.toml:2: unknown key "trails". Did you mean "trials"?'),
        ("[agents.x]\nprogam = 'y'", 'skilljudge.toml:2: unknown key "agents.x.progam". Did you mean "program"?'),
        ("\ntrials = 0", "skilljudge.toml:2: trials: should be greater than or equal to 1, not 0"),
        ("jobs = 1\ntrials = ?\n", "skilljudge.toml:2: not valid TOML: Invalid value"),
    ],
)
def test_a_mistake_names_the_place_the_cause_and_the_way_out(text, message):
    put(FILE, text)
    with pytest.raises(InputError) as caught:
        load_config()
    assert str(caught.value) == message


def test_a_bad_flag_is_one_line_and_exit_two(cli):
    done = cli("run", "--max-cost", "-1")
    assert (done.returncode, done.stderr) == (2, "--max-cost: should be greater than 0, not -1.0\n")
