"""Documents and pictures, from a launch or a skill-creator workspace to a verdict."""

import base64
import json
from io import BytesIO
from pathlib import Path

import pytest
from anthropic.types import ImageBlockParam
from openai.types.chat import ChatCompletionContentPartImageParam
from PIL import Image
from pydantic import TypeAdapter

import skilljudge
from skilljudge.core.files import products
from skilljudge.transcripts.extract.extraction import read_facts
from tests.support.agents import put, put_skill
from tests.support.environment import REPO
from tests.support.judges import error, verdict
from tests.support.products import SENTENCE, WRITERS, pdf, picture, word_file, workbook
from tests.support.suite import scenario

CLAIM = "The invoice is finished and states the terms."
LABEL = "[picture: chart.png]"
MADE = Path("ws/iteration-1/eval-1/with_skill/outputs")


def rule(type, value, file):
    return {"type": type, "value": value, "file": file}


def launched(assertion=None, checks=(), files=(), **settings):
    """A trial whose agent copies `MADE` into its workspace."""
    MADE.mkdir(parents=True, exist_ok=True)
    put_skill(Path("skills"), "money")
    script = f"cp -R {MADE.absolute()}/. . && echo {CLAIM}"
    put(Path("skilljudge.toml"), f'sandbox = "none"\n[agents.maker]\nprogram = "sh"\nargs = ["-c", "{script}"]\n')
    scenario(skills=[], expected_behavior=[assertion] if assertion else [], checks=list(checks), files=list(files))
    return skilljudge.run(**{"agent": "maker", "judge": "openai:any", **settings}).trials[0]


def handed_in(assertion=None, checks=(), **settings):
    case = {"id": 1, "prompt": "Make the invoice.", "assertions": [*checks, *filter(None, [assertion])]}
    put(Path("evals/evals.json"), {"evals": [case]})
    return skilljudge.grade("ws", **{"judge": "openai:any", **settings}).trials[0]


def says(judge, status, *quotes, **more):
    judge.answer = lambda asked: [verdict(id, status, *quotes) | more for id in asked.assertions]


both_ways = pytest.mark.parametrize("graded", [launched, handed_in])


@both_ways
@pytest.mark.parametrize("kind", WRITERS)
def test_a_rule_and_a_quote_land_in_a_document(graded, kind, judge):
    name = f"invoice.{kind}"
    WRITERS[kind](MADE / name)
    says(judge, "pass", "due within thirty days of the date on which this invoice_17")
    trial = graded("States when payment is due", [rule("contains", SENTENCE, name), rule("contains", "sixty", name)])
    checks = {check.id: check for check in trial.checks}
    assert {id: check.status for id, check in checks.items()} == {"b1": "pass", "r1": "pass", "r2": "fail"}
    for span in (*checks["b1"].evidence, *checks["r1"].evidence):
        event = read_facts(Path(trial.transcript)).events[span.event]
        assert event.path.endswith(name) and event.text[span.start : span.end] == span.quote


@both_ways
def test_checks_that_need_a_damaged_document_are_not_graded(graded, judge):
    put(MADE / "invoice.docx", SENTENCE)
    says(judge, "fail")
    trial = graded(
        "Has a table", [rule("lacks", "TODO", "invoice.docx"), {"type": "file_exists", "file": "invoice.docx"}]
    )
    assert trial.outcome == "partly graded"
    assert {check.id: check.outcome for check in trial.checks} == {"b1": "unverified", "r1": "unverified", "r2": "pass"}
    assert all("damaged, locked or no Word file" in check.reason for check in trial.checks if check.open)


def test_the_agents_word_does_not_stand_in_for_a_document_that_was_not_read(judge):
    put(MADE / "invoice.pdf", "Not a PDF.")
    says(judge, "pass", CLAIM)
    assert launched("invoice.pdf states the terms").outcome == "partly graded"


def test_only_what_the_agent_added_to_a_given_document_is_its_work(judge):
    word_file("invoice.docx", "Invoice 17", SENTENCE, "With our best regards")
    word_file(MADE / "invoice.docx", "Invoice 17", SENTENCE, "With our best regards", "Late payments cost 2% a month.")
    for quote, status in (("due within thirty days", "unverified"), ("Late payments cost 2%", "pass")):
        says(judge, "pass", quote)
        assert launched(f"Adds that {quote}", files=["invoice.docx"]).checks[0].status == status


def test_a_rule_fails_on_a_given_document_that_the_agent_left_alone():
    workbook("prices.xlsx", ["Tea", 4])
    trial = launched(checks=[rule("contains", word, "prices.xlsx") for word in ("Tea", "Total")], files=["prices.xlsx"])
    assert [check.status for check in trial.checks] == ["pass", "fail"]


def test_a_copy_of_a_skills_document_is_not_shown(judge):
    pdf(MADE / "guide.pdf")
    put(Path("skills/money/guide.pdf")).write_bytes((MADE / "guide.pdf").read_bytes())
    launched("States the terms")
    assert "guide.pdf" in judge.sent and "thirty" not in judge.sent


def test_a_skills_template_that_was_never_filled_in_is_no_pass():
    pdf(MADE / "letter.pdf", "Dear NAME")
    put(Path("skills/money/template.pdf")).write_bytes((MADE / "letter.pdf").read_bytes())
    trial = launched(checks=[{"type": "file_exists", "file": "letter.pdf"}, rule("lacks", "NAME", "letter.pdf")])
    assert trial.partly_graded
    assert "unchanged copy" in trial.checks[-1].reason


def test_nor_is_a_template_of_plain_text():
    for folder in (MADE, Path("skills/money")):
        put(folder / "letter.md", "Dear NAME")
    trial = launched(checks=[{"type": "file_exists", "file": "letter.md"}, rule("lacks", "NAME", "letter.md")])
    assert trial.partly_graded


def test_a_result_that_was_never_calculated_is_not_missing():
    workbook(MADE / "a.xlsx", [1200, 800, "=A1+B1"])
    sought = [("contains", "=A1+B1"), ("contains", "2000"), ("lacks", "#REF!"), ("contains", "Total")]
    trial = handed_in(checks=[rule(*one, "a.xlsx") for one in sought])
    assert [check.outcome for check in trial.checks] == ["pass", "unverified", "unverified", "fail"]


def test_a_judge_may_say_that_only_the_look_of_a_document_could_settle_it(judge):
    workbook(MADE / "a.xlsx")
    says(judge, "fail", unseen=True)
    (check,) = launched("The heading is bold").checks
    assert check.open and "formatting" in check.reason


def test_a_launch_without_the_extra_is_graded_once_it_is_installed(monkeypatch):
    workbook(MADE / "a.xlsx")
    with monkeypatch.context() as patch:
        patch.setattr(products, "find_spec", lambda name: None)
        trial = launched(checks=[rule("contains", "thirty", "a.xlsx")], out="run")
    assert trial.outcome == "partly graded" and "pip install 'markitdown[" in trial.checks[0].reason
    assert [trial.status for trial in skilljudge.grade("run").trials] == ["pass"]


@both_ways
@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_picture_reaches_the_provider_in_its_form_and_is_the_evidence(graded, provider, judge):
    picture(MADE / "chart.png")
    says(judge, "pass", LABEL)
    (check,) = graded("The chart is red", judge=f"{provider}:any").checks
    assert (check.status, [(span.source, span.quote) for span in check.evidence]) == ("pass", [("seen", LABEL)])
    label, image, _ = judge.requests[0].body["messages"][-1]["content"]
    assert label == {"type": "text", "text": LABEL}
    if provider == "anthropic":
        assert TypeAdapter(ImageBlockParam).validate_python(image) == image
        data = image["source"]["data"]
    else:
        assert TypeAdapter(ChatCompletionContentPartImageParam).validate_python(image) == image
        data = image["image_url"]["url"].removeprefix("data:image/png;base64,")
    sent = Image.open(BytesIO(base64.b64decode(data, validate=True)))
    assert (sent.format, sent.size, sent.getpixel((0, 0))) == ("PNG", (60, 40), (255, 0, 0))


def test_a_verdict_is_bought_again_only_when_the_picture_changes(judge):
    says(judge, "pass", LABEL)
    for colour, requests in (("red", 1), ("red", 1), ("blue", 2)):
        picture(MADE / "chart.png", colour)
        handed_in("The chart is red")
        assert len(judge.requests) == requests


@pytest.mark.parametrize("quote", ["[picture: other.png]", "chart.png"])
def test_only_the_label_of_a_picture_that_was_sent_is_proof(quote, judge):
    picture(MADE / "chart.png")
    says(judge, "pass", quote)
    assert handed_in("The chart is red").checks[0].status == "unverified"


@pytest.mark.parametrize("status", [400, 404, 500])
def test_a_server_that_takes_no_pictures_grades_the_rest(status, judge, caplog):
    def answer(asked):
        if "image_url" in json.dumps(asked.body):
            return error(status, "image input is not supported")
        return [verdict("b1", "fail"), verdict("b2", "pass", CLAIM), verdict("b3", "pass", LABEL)]

    picture(MADE / "chart.png")
    judge.answer = answer
    launched("Warms up", judge="none")
    scenario(skills=[], expected_behavior=["The chart is red", "Says that it is finished", "The bars are wide"])
    (trial,) = skilljudge.run(agent="maker", judge="openai:any").trials
    assert [check.status for check in trial.checks] == ["skipped", "pass", "unverified"]
    assert "chart.png" in trial.checks[0].reason and "refused a request with pictures" in caplog.text


def test_with_pictures_off_none_is_sent(judge):
    picture(MADE / "chart.png")
    put(Path("skilljudge.toml"), "[judging]\npictures = false\n")
    assert handed_in("The chart is red").outcome == "partly graded"
    assert judge.requests == []


def test_the_example_fails_where_the_total_is_typed_in():
    trials = skilljudge.grade(REPO / "examples/documents/sales-report-workspace", judge="none").trials
    assert [(trial.arm, trial.status) for trial in trials] == [("skilled", "pass"), ("baseline", "fail")]
