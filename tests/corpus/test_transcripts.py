"""What `show --json` holds, against the ground truth of every transcript in the corpus."""

import json
import shutil

import pytest

from skilljudge.core.metadata import Metadata, write_metadata
from skilljudge.reports.transcript import show_document
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.formats.atif import to_atif
from skilljudge.transcripts.read import find_transcripts, read_transcript
from skilljudge.transcripts.recover import recover, session_log

ENDINGS = {"completed": "completed", "max_turns": "limit", "killed": "interrupted"}

# Where the file cannot show the truth, or we read it otherwise, and why.
CAPTURED_DIFFERENCES = {
    ("claude/skill_name_differs.jsonl", "skills_loaded"): "it loads the skill by its folder's name too",
    ("codex/sandbox_denied.jsonl", "skills_loaded"): "the stream leaves out a blocked command",
    ("codex/sandbox_denied.jsonl", "files_read"): "the same",
    ("codex/sandbox_denied.jsonl", "commands"): "the same",
    ("codex/default_permissions.jsonl", "commands"): "the same",
    ("codex/skill_relative_path.jsonl", "files_read"): "the stream leaves out the command's folder",
    (
        "claude/judge_schema.jsonl",
        "final_answer",
    ): "the result holds the structured output, which we take as the answer",
    ("opencode/default_permissions.jsonl", "files"): "`touch` does not show that the file was new, and so empty",
    **{
        (f"opencode/killed_{signal}.jsonl", key): "the stream shows a step only once it is over"
        for signal in ("sigkill", "sigterm")
        for key in ("commands", "usage")
    },
}
PUBLIC_DIFFERENCES = {
    ("nemo-gym-export.json", "final_answer"): "the truth takes thinking in tags for the answer",
    **{
        (f"{name}.jsonl", "usage"): "the truth leaves out thinking, which Gemini counts only in its total"
        for name in ("sdk-tool-use", "sdk-pdf", "next-evals-font")
    },
    ("sandbox-agent-messages.json", "usage"): "the truth leaves out 238 tokens written to the cache",
    **{
        (f"{name}.jsonl", "usage"): "the truth leaves out reasoning tokens; the file's totals count them"
        for name in ("delegator", "skillrunner-kilo-1", *(f"skillrunner-kilo-2.attempt-{n}" for n in (1, 2, 4)))
    },
}


def show(path):
    return show_document(read_facts(path))


def below_project(paths):
    return [path.removeprefix("/home/dev/project/") for path in paths]


def captured_agreement(shown, truth, codes_stated=False):
    """By key, whether the two agree. A blind spot that the transcript declares excuses only what it covers."""
    spots = set(shown["blind_spots"])
    hides_calls = bool(spots & {"tool_events", "subagent_calls"})
    forced = "forced_loads" in spots and not shown["tool_calls"] and not truth["shell_commands"]
    files = dict(zip(below_project(shown["files"]), shown["files"].values(), strict=True))
    written = dict(zip(below_project(truth["files_written"]), truth["files_written"].values(), strict=True))
    if truth["ended"] == "killed":
        del written["started"]  # made by the command that never came back
    commands = [(command["command"], command["exit_code"]) for command in shown["commands"]]
    codes_stated = codes_stated or shown["format"] != "gemini-stream"
    ran = [(command["command"], command["exit_code"] if codes_stated else None) for command in truth["shell_commands"]]
    used, usage = shown["usage"], truth["usage"]
    counts = [(u["input"] + u["cache_read"], u["cache_read"], u["output"]) for u in usage.values()]
    stated = (used["input_tokens"], used["cached_tokens"], used["output_tokens"])

    def same(ours, theirs, hidden=hides_calls):
        return ours == theirs or (hidden and not ours)

    return {
        "ending": shown["ending"] in (ENDINGS.get(truth["ended"], "error"), "unknown"),
        "final_answer": shown["ending"] not in ("completed", "unknown")
        or shown["final_answer"] == truth["final_answer"],
        "skills_loaded": same(shown["skills_loaded"], truth["skills_loaded"], hides_calls or forced),
        "skills_failed": shown["skills_failed"] == truth["skills_failed"],
        "files_read": same(below_project(shown["files_read"]), below_project(truth["files_read"])),
        "files": same(files, written) or ("file_contents" in spots and files == dict.fromkeys(written)),
        "commands": same(commands, ran),
        "usage": any(
            all(ours in (None, theirs) for ours, theirs in zip(stated, c, strict=True)) for c in counts or [(0, 0, 0)]
        ),
    }


def test_captured_files_agree_with_their_manifest(corpus):
    files = json.loads((corpus / "captured" / "MANIFEST.json").read_text())["files"]
    differences = set()
    for name, entry in files.items():
        agreement = captured_agreement(show(corpus / "captured" / name), entry["truth"])
        if "child-session" in name:  # the truth is the whole run's, and a subagent has an answer of its own
            del agreement["final_answer"]
        differences |= {(name, key) for key, agrees in agreement.items() if not agrees}
    assert differences == set(CAPTURED_DIFFERENCES)


def public_agreement(shown, truth):
    tokens, used = truth["tokens"], shown["usage"]
    if tokens:
        includes_cache = "includes cache" in tokens["how"] or tokens["how"] == "final_metrics"
        cached = 0 if includes_cache else (tokens["cache_read"] or 0) + (tokens["cache_write"] or 0)
        tokens = (tokens["input"] + cached, tokens["cache_read"], tokens["output"])
    stated = (used["input_tokens"], used["cached_tokens"], used["output_tokens"])
    # Claude's `usage` leaves out subagents and side requests; its `modelUsage`, which we read, has them.
    more_is_right = "result.modelUsage differs from result.usage" in truth["oddities"]
    loaded = truth["skills_by_tool"] + truth["skills_by_read"] + truth["skills_injected"]
    return {
        "format": shown["format"].split("-")[0] == truth["format"].split("-")[0],
        "tool_calls": len(shown["tool_calls"]) == truth["tool_calls"],
        "subagent_calls": sum(bool(c["subagent"]) for c in shown["tool_calls"])
        == truth["subagent_tool_calls_included"],
        "skills_loaded": set(shown["skills_loaded"]) == set(loaded),
        "skills_failed": shown["skills_failed"] == truth["skills_failed"],
        "final_answer": (shown["final_answer"] or "").strip()[:80] == (truth["final_answer_80"] or ""),
        "usage": stated == (tokens or (None,) * 3)
        or (more_is_right and all(ours >= theirs for ours, theirs in zip(stated, tokens, strict=True))),
        "no_unknown_events": shown["unknown_events"] == 0,
    }


def test_public_files_agree_with_their_truth(corpus):
    differences = set()
    for truth in map(json.loads, (corpus / "TRUTH.jsonl").read_text().splitlines()):
        agreement = public_agreement(show(corpus / truth["file"]), truth)
        differences |= {(truth["file"].rpartition("/")[2], key) for key, agrees in agreement.items() if not agrees}
    assert differences == set(PUBLIC_DIFFERENCES)


def test_atif_that_we_write_reads_back_to_the_same_facts(corpus, tmp_path):
    keys = ("ending", "final_answer", "skills_loaded", "skills_failed", "files_read", "usage", "blind_spots")
    files, _ = find_transcripts([corpus / "captured", corpus / "transcripts", corpus / "real-suite" / "transcripts"])
    assert len(files) > 150
    for path in files:
        facts = read_facts(path)
        (tmp_path / "out.json").write_text(json.dumps(to_atif(facts.transcript)))
        before, after = show_document(facts), show(tmp_path / "out.json")
        assert {key: after[key] for key in keys} == {key: before[key] for key in keys}, path
        assert after["files"] == before["files"], path


def as_the_cli_left_them(corpus, files, run, folder):
    """Copy a run's logs to the places that they were taken from."""
    logs = []
    for name in filter(files.get, (f"{run}.session.jsonl", f"{run}.child-session.jsonl")):
        logs.append(folder / files[name]["source"].split("/", 2)[2])
        logs[-1].parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(corpus / "captured" / name, logs[-1])
    return logs


@pytest.mark.parametrize("run", ["claude/subagent", "codex/subagent", "gemini/subagent"])
def test_a_log_is_read_with_its_subagents_files(corpus, tmp_path, run):
    files = json.loads((corpus / "captured" / "MANIFEST.json").read_text())["files"]
    as_the_cli_left_them(corpus, files, run, tmp_path / "logs")

    (log,), passed_over = find_transcripts([tmp_path / "logs"])

    shown = show(log)
    assert (passed_over, shown["blind_spots"]) == (1, [])
    assert all(captured_agreement(shown, files[f"{run}.jsonl"]["truth"]).values())


def test_a_stream_with_what_its_log_gives_shows_the_whole_truth(corpus, tmp_path):
    files = json.loads((corpus / "captured" / "MANIFEST.json").read_text())["files"]
    runs = [name.removesuffix(".session.jsonl") for name in files if name.endswith(".session.jsonl")]
    assert runs
    for run in runs:
        logs = as_the_cli_left_them(corpus, files, run, tmp_path / run)
        stream = shutil.copy(corpus / "captured" / f"{run}.jsonl", tmp_path / run / "1.jsonl")
        shown = read_transcript(stream)
        events, spots = recover(shown, session_log(files[f"{run}.jsonl"]["cli"], shown, logs))
        write_metadata(stream, Metadata(recovered=events, recovered_spots=spots))

        shown = show(stream)

        assert shown["blind_spots"] == [], run
        agreement = captured_agreement(shown, files[f"{run}.jsonl"]["truth"], codes_stated=True)
        assert [key for key, agrees in agreement.items() if not agrees] == [], run
