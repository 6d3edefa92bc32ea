"""The page's address: it names a proof by ids, holds the filters, and follows Back and Forward."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.graded import arms, check, report_of, trial
from tests.support.pages import click_verdict


def fragment_of(address):
    return "#" + address.partition("#")[2]


def test_a_link_keeps_its_meaning_when_scenarios_and_checks_come_and_go(visit):
    page = visit(report_of(Path("before"), arms("a", "F") + arms("b", "F") + arms("c", "F")))
    links = []
    for row in (0, 1):
        page.locator(".row").nth(row).locator(".cell").last.click()
        links.append(fragment_of(page.url))
        page.keyboard.press("Escape")
        expect(page.locator("dialog")).to_be_hidden()
    renumbered = trial("b", "skilled", check("F", "b1", "Is polite"), check("F", "b2"))
    later = report_of(Path("after"), [renumbered, *arms("c", "F")])
    page = visit(later, links[1])
    expect(page.locator("#proof-place")).to_contain_text("b · claude · b2")
    expect(page.locator("#proof-title")).to_have_text("Signs the payment")
    page = visit(later, links[0])
    expect(page.locator("#notice")).to_have_text("The link is to a by claude, which is not in this report.")
    expect(page.locator("dialog")).to_be_hidden()


def test_a_link_says_so_when_its_check_or_trial_is_gone(visit):
    page = visit(report_of(Path("before"), arms("a", "PF")))
    click_verdict(page)
    page = visit(report_of(Path("after"), [trial("a", "skilled", check("F", text="Reworded"))]), fragment_of(page.url))
    expect(page.locator("#proof-notice")).to_contain_text("check b1 is gone, or has been reworded. A trial of the link")
    expect(page.locator("#proof-title")).to_have_text("All checks")


def test_a_reload_and_a_copied_link_keep_the_trial_of_each_arm(visit):
    report = report_of(Path("run"), arms("a", "FPP", "FFP"))
    page = visit(report, permissions=["clipboard-read", "clipboard-write"])
    click_verdict(page)
    page.locator("dialog").get_by_role("button", name="With the skills, trial 2").click()
    page.locator("dialog").get_by_role("button", name="Without, trial 3").click()
    chosen = ["Trial 2 · loaded pay", "Trial 3"]
    page.reload()
    expect(page.locator(".pane-head .particulars")).to_have_text(chosen)
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#copy-link")).to_have_text("Copied")
    other = visit(report, fragment_of(page.evaluate("navigator.clipboard.readText()")))
    expect(other.locator(".pane-head .particulars")).to_have_text(chosen)


def test_back_closes_a_proof_and_filters_show_what_is_applied(visit):
    page = visit(report_of(Path("run"), arms("pay/a", "PPP", "PPP") + arms("swap/b", "FFF", "FFF")))
    names, category, search = page.locator(".toggle b"), page.get_by_label("by category"), page.get_by_role("searchbox")
    category.select_option("pay")
    page.get_by_role("button", name="saturated 1").click()
    search.press_sequentially("signs")
    page.reload()
    expect(names).to_have_text(["pay/a"])
    expect(search).to_have_value("signs")
    click_verdict(page)
    page.get_by_role("button", name="Previous check").click()
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    expect(search).to_have_value("signs")
    for _ in range(3):
        page.go_back()
    expect(names).to_have_text(["swap/b", "pay/a"])
    expect(search).to_have_value("")
    expect(category).to_have_value("")
    expect(page.locator(".chip[aria-pressed=true]")).to_have_count(0)
    page.go_forward()
    expect(category).to_have_value("pay")
    expect(names).to_have_text(["pay/a"])
