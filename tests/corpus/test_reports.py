"""Reports of real models' transcripts, in every format that the corpus has."""

from pathlib import Path

from junitparser import JUnitXml
from playwright.sync_api import expect

from skilljudge.core.errors import InputError
from skilljudge.core.events import Evidence
from skilljudge.reports.formats import FORMATS, write_report
from skilljudge.reports.html.links import link
from skilljudge.reports.report import publishable
from skilljudge.transcripts.extract.extraction import read_facts
from skilljudge.transcripts.read import find_transcripts
from tests.support.browser import chromium
from tests.support.graded import check, report_of, trial


def quoting_the_answer(paths):
    for number, path in enumerate(paths):
        try:
            answer = read_facts(path).answer
        except InputError:
            continue
        if answer and len(answer.text) > 40:
            evidence = Evidence.of(answer, len(answer.text) // 2, len(answer.text) // 2 + 40)
            yield trial(f"s{number:03}", "skilled", check("F", evidence=(evidence,)), transcript=str(path))


def test_the_page_highlights_the_very_words_in_every_public_transcript(corpus):
    trials = list(quoting_the_answer(find_transcripts([corpus / "transcripts", corpus / "real-suite"])[0]))
    assert len(trials) > 20
    report = report_of(Path("run"), trials)
    written = {format: write_report(report, format, None) for format in FORMATS}
    assert JUnitXml.fromfile(str(written["junit"])).failures == len(trials)
    with chromium() as browser, browser.new_page() as page:
        for one in report.trials:
            page.goto(f"{written['html'].absolute().as_uri()}{link([one], 'b1')}")
            expect(page.locator("#proof-place")).to_contain_text(one.scenario)
            quote = one.checks[0].evidence[0].quote.replace("\r\n", "\n")
            assert "".join(page.locator("mark").all_text_contents()) == publishable(quote), one.transcript
