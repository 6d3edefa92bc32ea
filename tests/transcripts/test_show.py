import json

from tests.support.streams import CWD, call, claude_stream, load, say


def stream(project):
    return claude_stream(
        project / "run.jsonl",
        load("acme:pay"),
        call("Write", {"file_path": f"{CWD}/a.py", "content": "x = 1\n" * 30}),
        call("Bash", {"command": "rm a.py"}, "Permission to use Bash has been denied", error=True),
        say("[bold]Done\x1b[2J\n\n```python\nx = 1\n```\n" + "word " * 50),
    )


def test_json_has_what_the_contract_names(cli, project):
    shown = json.loads(cli("show", stream(project), "--json").stdout)
    assert (shown["format"], shown["ending"], shown["skills_loaded"]) == ("claude-stream", "completed", ["pay"])
    assert shown["files"] == {f"{CWD}/a.py": "x = 1\n" * 30}
    assert [(call["kind"], call["status"]) for call in shown["tool_calls"]][1:] == [
        ("write", "ok"),
        ("shell", "denied"),
    ]
    assert shown["code_blocks"][0]["code"] == "x = 1\n"
    assert shown["usage"] == {"input_tokens": 1100, "cached_tokens": 1000, "output_tokens": 20, "cost_usd": 0.01}


def test_text_fits_80_columns_shows_denials_and_cannot_drive_the_terminal(cli, project):
    shown = cli("show", stream(project)).stdout
    assert max(map(len, shown.splitlines())) <= 80
    assert "[bold]Done\\x1b[2J" in shown
    assert "result Bash (denied)" in shown
    assert "acme:pay: loaded (skill tool, event 0)" in shown
    assert "more lines" in shown
    assert "more lines" not in cli("show", stream(project), "--full").stdout


def test_atif_numbers_its_steps_and_keeps_results_with_their_calls(cli, project):
    steps = json.loads(cli("show", stream(project), "--format", "atif").stdout)["steps"]
    assert [step["step_id"] for step in steps] == [1, 2, 3, 4, 5]
    assert steps[0]["observation"]["results"][0]["source_call_id"] == steps[0]["tool_calls"][0]["tool_call_id"]


def test_bad_input_is_one_line_and_exit_2(cli, project):
    for arguments, message in [
        (["no.jsonl"], "no such file"),
        (["."], "is a folder"),
        (["a", "--format", "atf"], '"atif"'),
    ]:
        done = cli("show", *arguments)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
        assert message in done.stderr
