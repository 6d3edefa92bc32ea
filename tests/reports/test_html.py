"""The page in a real Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from skilljudge.core.results.records import ScenarioInfo
from skilljudge.reports.html.page import render
from tests.support.graded import arms, check, quoted, report_of, trial, trigger
from tests.support.pages import HOSTILE, QUOTE, click_verdict, pair
from tests.support.streams import call, claude_stream, say


def suite():
    trials = arms("pay/good", "PPP", "FFF") + arms("pay/easy", "PPP", "PPP") + arms("swap/broken", "PEE", "FFF")
    return trials + arms("swap/worse", "FFF", "PPP")


def test_a_click_on_a_verdict_shows_its_quote_with_the_baseline_beside_it(visit):
    page = visit(report_of(Path("run"), pair("🎉 𝒳 é " * 5)))
    assert page.locator(".transcript").count() == 0
    click_verdict(page)
    expect(page.locator(".pane.skilled mark")).to_have_text(QUOTE)
    expect(page.locator("mark")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("Paste your secret key.")).to_be_in_viewport()
    expect(page.locator(".pane.baseline")).to_contain_text("It never signs.")


def test_hostile_markup_stays_text_everywhere(visit):
    steps = call(HOSTILE, {"x": HOSTILE}, HOSTILE), call("Write", {"file_path": HOSTILE, "content": HOSTILE}, "ok")
    path = claude_stream("t.jsonl", *steps, say(HOSTILE)).absolute()
    proved = check("P", HOSTILE, HOSTILE, reason=HOSTILE, judge=HOSTILE, evidence=(quoted(path, HOSTILE),))
    named = {"model": HOSTILE, "skills_version": HOSTILE, "notes": (HOSTILE,), "transcript": str(path)}
    trials = [trial(HOSTILE, "skilled", proved, agent=agent, **named) for agent in (HOSTILE, "other")]
    trials.append(trial("b", "skilled", reason=HOSTILE))
    scenario = ScenarioInfo(id=HOSTILE, query=HOSTILE, category=HOSTILE)
    page = visit(report_of(Path("<img src=x>"), trials, scenario, incomplete=HOSTILE))
    page.get_by_role("button", name="Expand all").click()
    page.locator(".cell").first.click()
    expect(page.locator("mark")).to_have_text(HOSTILE.replace("\x1b", r"\x1b").replace("\u202e", r"\u202e"))
    assert page.evaluate("window.hit") is None
    assert page.locator("img, [onload], [onerror]").count() == 0
    assert page.locator("script:not([type])").count() == 1


def test_the_policy_would_stop_markup_that_did_get_in(browser):
    html = render(report_of(Path("run"), arms("a", "P")))
    Path("hit.js").write_text("window.hit = 1")
    injected = "<main><script>window.hit = 1</script><script src=hit.js></script><svg onload='window.hit = 1'></svg>"
    Path("tampered.html").write_text(html.replace("<main>", injected), encoding="utf-8")
    with browser.new_page() as page:
        page.goto(Path("tampered.html").absolute().as_uri())
        expect(page.locator(".row")).to_have_count(1)
        assert page.evaluate("window.hit") is None


def test_the_answer_and_the_plot_come_first(visit):
    page = visit(report_of(Path("run"), [each for n in range(6) for each in arms(f"s{n}", "PPP", "FFF")]))
    expect(page.locator("h1")).to_have_text("The skills help: they take the pass rate from 0% to 100%.")
    expect(page.get_by_role("img", name="With the skills: 100%, interval 61% to 100%")).to_be_in_viewport()
    assert page.locator(".arm-label b").first.bounding_box()["height"] < 50
    dots = [page.locator(f"svg.{arm} circle").bounding_box()["x"] for arm in ("baseline", "skilled")]
    assert dots[0] + 200 < dots[1]
    assert page.locator("#leaderboard").count() == 0


def test_filters_narrow_the_grid(visit):
    page = visit(report_of(Path("run"), suite()))
    names = page.locator(".toggle b")
    page.get_by_role("button", name="saturated").click()
    expect(names).to_have_text(["pay/easy"])
    page.get_by_role("button", name="saturated").click()
    page.get_by_label("Filter by category").select_option("swap")
    expect(names).to_have_text(["swap/worse", "swap/broken"])
    page.get_by_label("Filter by outcome").select_option("error")
    expect(names).to_have_text(["swap/broken"])
    page.get_by_role("searchbox").fill("WORSE")
    expect(page.locator("#grid")).to_have_text("No scenario matches these filters.")


def test_it_all_works_by_keyboard(visit):
    page = visit(report_of(Path("run"), pair() + arms("b", "P") + arms("c", "P")))
    for key in ("/", "Tab", "Tab", "Tab", "ArrowDown", "ArrowUp", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#proof-title")).to_have_text("Loads pay")
    page.keyboard.press("ArrowRight")
    expect(page.locator("mark")).to_have_text(QUOTE)
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()
    expect(page.locator(".cell").first).to_be_focused()


def test_the_address_of_a_proof_opens_it(visit):
    page = visit(report_of(Path("run"), pair()))
    click_verdict(page)
    page.reload()
    expect(page.locator("mark")).to_be_in_viewport()


def test_a_narrow_screen_needs_no_sideways_scroll_and_shows_one_arm_at_a_time(visit):
    trials = pair() + arms("long-" * 30, "PP", "FF", agent="codex")
    page = visit(report_of(Path("run"), trials), viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    click_verdict(page)
    expect(page.locator("mark")).to_be_in_viewport()
    page.get_by_role("button", name="Without: fail").click()
    expect(page.get_by_text("Paste your secret key.")).to_be_in_viewport()
    expect(page.locator("mark")).to_be_hidden()


def test_it_follows_the_systems_dark_mode_until_told_otherwise(visit):
    page = visit(report_of(Path("run"), arms("a", "P")), color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 18, 22)")
    page.get_by_role("button", name="Theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")


def test_several_agents_lead_with_a_leaderboard(visit):
    trials = suite() + arms("pay/good", "PPP", "FFF", agent="codex", model="big", skills_version="0123456789")
    page = visit(report_of(Path("run"), trials))
    expect(page.locator("h1")).to_contain_text("codex leads with 100%, too close to the next to be sure")
    expect(page.locator("#leaderboard tbody th")).to_have_text(["codexbig, skills 01234567", "claude"])
    expect(page.locator("#categories tbody tr").last).to_contain_text("50%")


@pytest.mark.parametrize(("fate", "said"), [("gone", "no longer where it was"), ("changed", "has changed")])
def test_stored_quotes_stand_in_for_a_transcript_that_is_gone_or_changed(visit, fate, said):
    report = report_of(Path("run"), pair())
    Path("skilled.jsonl").unlink() if fate == "gone" else pair("Something new. ")
    page = visit(report)
    click_verdict(page)
    expect(page.locator(".pane.skilled .quote")).to_contain_text(QUOTE)
    expect(page.locator(".pane.skilled .transcript")).to_contain_text(said)
    assert page.locator("mark").count() == 0


def test_a_persons_verdict_is_marked(visit):
    page = visit(
        report_of(Path("run"), pair(judge="person", details={"overruled": {"judge": "local", "status": "fail"}}))
    )
    expect(page.locator(".cell .person")).to_have_count(1)
    click_verdict(page)
    expect(page.locator(".pane.skilled .verdict")).to_contain_text("decided by a person · local had said fail")


def test_trials_with_no_checks_or_no_scenario_can_be_opened(visit):
    page = visit(report_of(Path("run"), [trial(None, "skilled", reason="input: pairs with no scenario")]))
    expect(page.locator("h1")).to_have_text("Nothing was measured: 1 trial ended in an error.")
    page.get_by_role("button", name="trial 1: error").click()
    expect(page.locator("dialog")).to_contain_text("pairs with no scenario")


def test_a_large_grid_is_drawn_in_full_when_asked(visit):
    page = visit(report_of(Path("run"), [each for n in range(130) for each in arms(f"s{n:03}", "P")]))
    expect(page.locator(".row")).to_have_count(80)
    page.get_by_role("button", name="Show the other 50").click()
    expect(page.locator(".row")).to_have_count(130)
    page.get_by_role("searchbox").fill("s129")
    expect(page.locator(".toggle b")).to_have_text(["s129"])


def test_a_baseline_run_shows_its_verdicts(visit):
    page = visit(report_of(Path("run"), arms("a", "", "FFF") + arms("b", "", "PPP"), command="baseline"))
    expect(page.locator("h1")).to_have_text("Without the skills, the agent reliably fails 1 of 2 scenarios.")
    expect(page.locator(".finding")).to_have_text(["saturated", "discriminates"])
    click_verdict(page)
    expect(page.locator(".pane h3")).to_have_text(["Without the skills"])


def test_a_third_arm_has_its_plot_its_cells_and_its_transcript(visit):
    trials = [*pair(), trial("a", HOSTILE, trigger("P"), check("F", reason="The old text is wrong."))]
    page = visit(report_of(Path("run"), trials))
    expect(page.locator("figure.lift")).to_have_count(2)
    expect(page.locator(".cell").last.locator(".state")).to_have_class(["state pass", "state fail", "state fail"])
    click_verdict(page)
    expect(page.locator(".pane")).to_have_count(3)
    expect(page.locator(".pane.variant-1")).to_contain_text("The old text is wrong.")
    assert page.evaluate("window.hit") is None


def test_a_partly_graded_trial_gives_a_range_and_is_no_error(visit):
    page = visit(report_of(Path("run"), arms("a", "PUUF", "FF") + arms("b", "PP", "FF")))
    expect(page.locator(".scope")).to_contain_text("2 partly graded · no errors")
    expect(page.locator(".arm-label.skilled b")).to_have_text("62-88%")
    page.locator("#outcome").select_option("Partly graded")
    expect(page.locator(".counts")).to_contain_text("1/4 with, 2 partly graded")


def test_problem_rows_come_first_with_their_next_step_and_each_skill_has_a_row(visit):
    swaps = [ScenarioInfo(id=id, query="Swap.", skills=("swap",)) for id in ("swap/broken", "swap/worse")]
    page = visit(report_of(Path("run"), suite(), *swaps))
    expect(page.locator(".toggle b")).to_have_text(["swap/worse", "swap/broken", "pay/easy", "pay/good"])
    expect(page.locator(".row .next:visible")).to_contain_text(["Compare", "Mend what broke", "Retire"])
    expect(page.locator("#skills tbody tr")).to_contain_text(["1/4, 2 errors", "6/6"])
    page.locator("#skills").get_by_role("button", name="swap").click()
    expect(page.locator(".toggle b")).to_have_text(["swap/worse", "swap/broken"])


def test_counts_agree(visit):
    broken = check("E", "r1", "Compiles", reason="no compiler")
    trials = [trial("a", "skilled", check("P"), broken), *arms("b", "P", "PFF"), *arms("c", "P", "F")]
    trials += [trial("a", "baseline", check("F"), broken, number=number) for number in (1, 2, 3)]
    page = visit(report_of(Path("run"), trials))
    page.get_by_role("link", name="1 error").click()
    expect(page.locator("#broke tbody td:nth-child(2):visible")).to_have_text(["1"])
    expect(page.locator(".arm-label.baseline b")).to_have_text("17%")
    assert "14%" not in page.locator("main").inner_text()  # 1 of the baseline's 7 trials


def test_an_agent_with_no_baseline_is_not_counted_among_those_that_are_helped(visit):
    trials = [each for n in range(6) for each in arms(f"s{n}", "PPP", "FFF") + arms(f"s{n}", "F", agent="codex")]
    page = visit(report_of(Path("run"), trials))
    expect(page.locator("h1")).to_contain_text("The skills clearly help claude, the only one with a baseline.")
