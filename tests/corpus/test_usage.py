"""`usage` against `show`, on every transcript in the corpus."""

from collections import Counter

from skilljudge.authoring.usage.report import usage_document
from skilljudge.authoring.usage.survey import survey_logs
from skilljudge.reports.transcript import show_document
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.read import NotATranscript, find_transcripts


def attempts(shown, loaded):
    uses = (use for use in shown["skill_uses"] if (use["outcome"] == "loaded") == loaded)
    return Counter(use["name"].rpartition(":")[2] for use in uses)


def column(document, key):
    return {skill["name"]: skill[key] for skill in document["skills"] if skill[key]}


def test_usage_agrees_with_show_file_by_file_and_in_sum(corpus):
    folders = [corpus / "captured", corpus / "transcripts", corpus / "real-suite" / "transcripts"]
    count, loads, sessions = 0, Counter(), Counter()
    for path in find_transcripts(folders)[0]:
        try:
            shown = show_document(read_facts(path))
        except NotATranscript:
            continue
        if shown["format"] in ("answer", "empty"):
            continue
        document = usage_document(survey_logs([path], ()))
        assert column(document, "loads") == attempts(shown, True), path
        assert column(document, "failed_loads") == attempts(shown, False), path
        assert column(document, "sessions") == dict.fromkeys(shown["skills_loaded"], 1), path
        for files in column(document, "companion_files").values():
            assert all(any(read.endswith(file) for read in shown["files_read"]) for file in files), path
        count += 1
        loads += attempts(shown, True)
        sessions.update(shown["skills_loaded"])
    whole = usage_document(survey_logs(folders, ()))
    assert count > 100
    assert (whole["sessions"], column(whole, "loads"), column(whole, "sessions")) == (count, loads, sessions)
