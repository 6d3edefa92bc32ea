"""Reading a transcript in the page."""

import base64
import random
from pathlib import Path

from playwright.sync_api import expect

from skilljudge.core.events import Picture, Product
from skilljudge.core.metadata import Metadata, metadata_path
from skilljudge.core.user import UserTurn
from skilljudge.reports.html import page as html
from tests.support.graded import check, quoted, report_of, trial
from tests.support.pages import HOSTILE, PHONE, click_verdict, pair
from tests.support.products import picture
from tests.support.streams import CWD, call, claude_stream, say, think

NOISE = "nothing of interest\n" * 400


def report_on(path, verdict=None):
    graded = trial("a", "skilled", verdict or check("F"), transcript=str(path.absolute()))
    return report_of(Path("run"), [graded])


def record(path, **fields):
    metadata_path(path).write_text(Metadata(workspace=CWD, **fields).model_dump_json())


def test_a_failed_check_opens_at_the_line_that_it_names_and_the_rest_can_be_opened(visit):
    code = f"{NOISE}const payment = await sign(xdr);\n{NOISE}far from both ends\n{NOISE}"
    path = claude_stream("t.jsonl", call("Bash", {"command": "cat pay.ts"}, code), say("Done.\n" * 80))
    page = visit(report_on(path))
    click_verdict(page)
    expect(page.locator(".nearest")).to_have_text("const payment = await sign(xdr);")
    expect(page.locator(".nearest")).to_be_in_viewport()
    assert page.locator("mark").count() == 0
    expect(page.locator(".transcript")).not_to_contain_text("far from both ends")
    for _ in range(2):
        page.get_by_role("button", name="more lines").first.press("Enter")
    assert page.locator(".tool_result .text").text_content() == code
    expect(page.locator(".tool_result")).to_be_focused()


def test_search_finds_reasons_and_transcripts_even_where_they_are_packed(visit, monkeypatch):
    monkeypatch.setattr(html, "_ROOM_UNPACKED", 0)
    path = claude_stream("t.jsonl", call("Bash", {"command": "ls"}, f"{NOISE}a (rare) needle\n{NOISE}"), say("Done."))
    trials = [trial("a", "skilled", check("P"), transcript=str(path.absolute()))]
    page = visit(report_of(Path("run"), [*trials, trial("b", "skilled", check("F", reason="It uses a haystack."))]))
    page.get_by_role("searchbox").fill("haystack")
    expect(page.locator(".toggle b")).to_have_text(["b"])
    page.get_by_role("searchbox").fill("(RARE) needle")
    expect(page.locator(".toggle b")).to_have_text(["a"])
    page.locator(".hit").click()
    expect(page.locator(".transcript .found")).to_be_in_viewport()


def test_a_message_is_laid_out_as_markdown_that_neither_runs_nor_fetches(visit):
    text = (
        "# Plan\n- **Sign** the `xdr` first\n\n| Fee | Memo |\n|---|---|\n| 100 | none |\n\n```ts\nsign(*x*)\n```\n"
        "[click](javascript:window.hit=1) ![seen](hit.png) <b onclick=window.hit=1>bold</b>"
    )
    path = claude_stream("t.jsonl", think("Should I sign?"), say(text))
    page = visit(report_on(path, check("P", evidence=(quoted(path, "gn** the `xd"),))))
    click_verdict(page)
    message = page.locator(".message .text")
    expect(message.locator("h4, li strong, td, pre")).to_have_text(
        ["Plan", "Sign", "100", "none", "sign(*x*)"], use_inner_text=True
    )
    assert message.text_content() == text
    assert "".join(page.locator("mark:visible").all_text_contents()) == "gn the xd"
    assert message.locator("a, img, b").count() == 0
    expect(page.locator(".event:has(.unseen)")).to_have_text(["Thinkingnot seen by the judgeevent 0Should I sign?"])


def test_markdown_loses_no_character_and_hides_only_its_marks(visit):
    dice = random.Random(0)
    marks = ["*", "**", "_", "~~", "`", "```", "~~~", "|", "|-|", "- ", "1. ", "# ", "> ", "[", "](", ")", "\\", "---"]
    pieces = [*marks, " ", "  ", "\t", "\n", "\n", "\n", "\n\n", "é", "é", "é", "🎉"]
    texts = ["".join(dice.choices(pieces, k=dice.randrange(60))) for _ in range(3000)]
    lay_out = """text => {
      const holder = make("div", {});
      markdown(holder, text, writerOf(text, []));
      return [holder.textContent, [...holder.querySelectorAll(".syntax")].map((one) => one.textContent).join("")];
    }"""
    page = visit(report_on(claude_stream("t.jsonl", say("Done."))))
    for text, (whole, hidden) in zip(texts, page.evaluate(f"texts => texts.map({lay_out})", texts), strict=True):
        assert whole == text
        assert "é" not in hidden and "🎉" not in hidden, text


def test_a_picture_that_a_judge_cited_is_shown_and_an_unread_document_says_why(visit):
    picture(Path("chart.png"))
    drawn = Picture("image/png", base64.b64encode(Path("chart.png").read_bytes()).decode(), 60, 40)
    path = claude_stream("t.jsonl", say("Drawn.\n" * 80))
    products = {"chart.png": Product(picture=drawn), "sales.pdf": Product(problem=HOSTILE)}
    record(path, files=dict.fromkeys(products), products=products)
    page = visit(report_on(path, check("P", evidence=(quoted(path, "[picture: chart.png]", "file"),))))
    click_verdict(page)
    shown = page.get_by_role("img", name="File chart.png")
    expect(shown).to_be_in_viewport(ratio=0.9)
    expect(shown).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator(".note")).to_contain_text("Not read: </script>")


def test_the_users_answers_are_shown_as_theirs_with_who_chose_the_words(visit):
    asked = call("AskUserQuestion", {"questions": [{"question": "Where?"}]}, 'They answered "Staging."')
    said = [{"type": "user", "message": {"role": "user", "content": "Yes, go on."}}]
    path = claude_stream("t.jsonl", asked, say("Shall I?"), lambda key: said, say("Done."))
    record(path, user_turns=[UserTurn("Staging.", ("script",), by_tool=True), UserTurn("Yes, go on.", ("model",))])
    page = visit(report_on(path))
    click_verdict(page)
    expect(page.locator(".event.user")).to_contain_text(["Query", "User: a scripted answer", "User: played by a model"])


def test_on_a_phone_the_transcript_has_most_of_the_screen_and_keeps_its_place(visit):
    page = visit(report_of(Path("run"), pair(reason="A long reason. " * 40)), viewport=PHONE)
    click_verdict(page)
    transcript = page.locator(".skilled .transcript")
    assert transcript.bounding_box()["height"] > 0.6 * PHONE["height"]
    transcript.evaluate("element => element.scrollTop = 500")
    page.get_by_role("button", name="Without: fail").click()
    expect(transcript).to_be_hidden()
    page.get_by_role("button", name="With the skills: pass").click()
    expect(transcript).to_be_visible()
    expect(transcript).to_have_js_property("scrollTop", 500)


def test_arrows_in_a_transcript_scroll_it_and_focus_is_never_lost(visit):
    page = visit(report_of(Path("run"), [*pair(), trial("a", "skilled", check("P"), number=2)]))
    click_verdict(page)
    transcript = page.locator(".skilled .transcript")
    place = transcript.evaluate("element => element.scrollTop")
    for key in ("ArrowLeft", "ArrowUp"):
        transcript.press(key)
    expect(transcript).not_to_have_js_property("scrollTop", place)
    expect(page.locator("#proof-title")).to_have_text("Signs the payment")
    second = page.locator("dialog").get_by_role("button", name="With the skills, trial 2")
    second.press("Enter")
    expect(second).to_have_attribute("aria-pressed", "true")
    expect(second).to_be_focused()
    for _ in range(3):
        page.locator("#previous").press("Enter")
    expect(page.locator("#proof-title")).to_have_text("All checks")
    expect(page.locator("#previous")).to_be_focused()
    page.reload()
    page.locator("#close").press("Enter")
    expect(page.locator(".toggle")).to_be_focused()
