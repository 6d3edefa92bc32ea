import json

from jsonschema import Draft202012Validator

from docs.write_schema import scenario_schema


def test_every_public_eval_file_lists_its_cases(cli, corpus):
    counts = json.loads((corpus / "EVAL-CASE-COUNTS.json").read_text())
    assert set(counts) == {path.name for path in (corpus / "eval-files").iterdir()}
    for name, count in counts.items():
        done = cli("list", "--scenarios", corpus / "eval-files" / name, "--json")
        assert done.returncode == 0, done.stderr
        listed = json.loads(done.stdout)["scenarios"]
        assert len(listed) == count or (count is None and listed), name


def test_stellar_lists_with_no_config_and_no_warning(cli, corpus, monkeypatch):
    monkeypatch.chdir(corpus / "stellar")
    done = cli("list", "--json")
    listed = {scenario["id"]: scenario for scenario in json.loads(done.stdout)["scenarios"]}
    assert (len(listed), done.stderr) == (24, "")
    assert listed["dapp/01-freighter-payment"]["skills"] == ["dapp"]
    assert sum(len(scenario["expected_behavior"]) for scenario in listed.values()) == 75


def test_stellar_fits_the_schema(corpus):
    validator = Draft202012Validator(scenario_schema())
    files = list((corpus / "stellar/evals/scenarios").rglob("*.json"))
    assert [validator.is_valid(json.loads(file.read_text())) for file in files] == [True] * 24


def test_check_is_quiet_on_stellar(cli, corpus):
    stellar = corpus / "stellar"
    flags = ("--skills", stellar / "skills", "--scenarios", stellar / "evals/scenarios", "--no-snippets", "--json")
    done = cli("check", *flags)
    warned = [finding["code"] for finding in json.loads(done.stdout)["findings"] if finding["level"] != "note"]
    assert (done.returncode, sorted(warned)) == (0, ["presumed-file", "untested-skill"])
