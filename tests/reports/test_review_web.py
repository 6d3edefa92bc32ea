"""`review --web`: the real command, and a real Chromium."""

import json
import shlex
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from skilljudge.core.results.run_folder import RunFolder
from skilljudge.reports.html.links import check_id, trial_id
from tests.support.judges import LoopbackJudge
from tests.support.pages import HOSTILE
from tests.support.streams import call, claude_stream, load, say
from tests.support.suite import ASSERTION, BAD, Replaying, fair_judge, scenario
from tests.support.versions import start_repository, write_skill

DECISIONS = Path("baselines/decisions.jsonl")
WORDS = "half to even"
OUTPUT = "what a tool printed about rounding"

pytestmark = pytest.mark.slow


@pytest.fixture
def agent(monkeypatch):
    """Its answer is right, in words that the judge fails."""
    with LoopbackJudge(fair_judge) as judge:
        judge.point_at(monkeypatch)
        scenario()
        answer = say(f"🎉 In {Path.home()}/app I **round** {WORDS}, as banks do.\n{BAD}")
        claude_stream("in/money/round.jsonl", load("money"), call("Bash", {"command": "ls"}, OUTPUT), answer)
        yield Replaying()


@contextmanager
def reviewing(*arguments):
    """The address that the command prints. It must end cleanly when it is told to."""
    command = [sys.executable, "-m", "skilljudge", "review", "--web", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield next(line.strip() for line in process.stdout if "http://" in line)
        finally:
            process.terminate()
        assert process.wait() == 0


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_page() as opened:
        opened.on("pageerror", errors.append)
        yield opened
    assert not errors


def select(page, words):
    """Drag the mouse over words of the transcript."""
    left, right, y = page.locator(".transcript").first.evaluate(
        """(transcript, words) => {
          const walker = document.createTreeWalker(transcript, NodeFilter.SHOW_TEXT);
          while (!walker.nextNode().data.includes(words));
          const [node, range] = [walker.currentNode, new Range()];
          node.parentElement.scrollIntoView({ block: "center" });
          range.setStart(node, node.data.indexOf(words));
          range.setEnd(node, node.data.indexOf(words) + words.length);
          const box = range.getBoundingClientRect();
          return [box.left, box.right, box.top + box.height / 2];
        }""",
        words,
    )
    page.mouse.move(left + 1, y)
    page.mouse.down()
    page.mouse.move(right - 1, y)
    page.mouse.up()


def test_an_overruled_verdict_moves_the_rates_and_stands_after_a_restart_and_a_new_grade(agent, cli, page):
    assert cli("grade", "in", "--out", "first").returncode == 1
    at_the_check = "--scenario", "money/round", "--check", "b1"
    with reviewing("first", *at_the_check) as address:
        page.goto(address)
        page.get_by_role("button", name="Overrule").click()
        page.get_by_label("Reason", exact=True).fill(HOSTILE)
        select(page, OUTPUT)
        page.get_by_role("button", name="Save").click()
        expect(page.locator(".problem")).to_contain_text("Not saved: that selection is not in the agent's own")
        assert not DECISIONS.exists()
        select(page, WORDS)
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#proof-notice")).to_contain_text("now counts as: pass")
        expect(page.locator(".arm-label.skilled b")).to_have_text("100%")
        expect(page.get_by_role("button", name="Overrule")).to_be_focused()
    assert [span["quote"] for span in json.loads(DECISIONS.read_text())["evidence"]] == [WORDS]
    assert cli("grade", "in", "--out", "second").returncode == 0
    for run in ("first", "second"):
        with reviewing(run, *at_the_check) as address:
            page.goto(address)
            expect(page.locator("mark")).to_have_text(WORDS)
            expect(page.locator(".verdict")).to_contain_text("decided by a person · openai:judge had said fail")
            expect(page.locator(".verdict")).to_contain_text("<img src=hit.png onerror=window.hit=1>")
            assert page.locator("img").count() == 0
    page.get_by_role("button", name="Overrule").click()
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".problem")).to_contain_text("Not saved: The review has ended.")


def test_a_baseline_follows_a_decision_and_its_withdrawal(agent, cli, page):
    cli("baseline", "--trials", "1", "--out", "run")
    with reviewing("run", "--scenario", "money/round", "--check", "b1") as address:
        page.goto(address)
        for button, verdict in (("Save", "saturated"), ("Withdraw", "discriminates")):
            page.get_by_role("button", name="Overrule").click()
            page.get_by_label("Quote", exact=True).fill("built-in round function")
            page.get_by_role("button", name=button).click()
            expect(page.locator(".finding")).to_contain_text(verdict)
            expect(page.locator("form")).to_have_count(0)
            assert verdict in Path("baselines/money/round.md").read_text()


def test_the_static_page_gives_a_command_that_overrules_that_check(agent, cli, page):
    cli("grade", "in", "--out", "a run")
    cli("report", "a run")
    page.goto(Path("a run/report.html").absolute().as_uri())
    page.get_by_role("button", name=ASSERTION).click()
    page.get_by_role("button", name="Overrule").click()
    _, *arguments = shlex.split(page.locator(".decision code").inner_text())
    assert "Decided 1 of 1" in cli(*arguments, input="p\n").stdout
    assert cli("grade", "in").returncode == 0


def test_only_its_own_page_may_read_or_decide(agent, cli):
    cli("grade", "in", "--out", "run")
    [trial] = RunFolder.open(Path("run")).trials()
    decision = {"trial": trial_id(trial), "check": check_id("b1", ASSERTION), "verdict": "pass"}
    with reviewing("run") as address:
        url = urlsplit(address)
        own = {"Origin": f"http://{url.netloc}"}

        def status(path, body=None, **headers):
            connection = HTTPConnection(url.hostname, url.port)
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            with connection.getresponse() as response:
                connection.close()
                return response.status

        assert url.hostname == "127.0.0.1"
        assert [status(path) for path in ("/", "/guess/", url.path + "run.json", url.path)] == [403, 403, 404, 200]
        assert status(url.path, Host="other.example") == 403
        decide = url.path + "decide"
        assert status("/guess/decide", decision, **own) == 403
        for foreign in ({}, {"Origin": "null"}, {"Origin": "http://other.example"}, {"Origin": "http://127.0.0.1:1"}):
            assert status(decide, decision, **foreign) == 403
        selection = {"event": 999, "start": 0, "end": 5}
        for wrong in (
            {"trial": "x"},
            {"check": "b1"},
            {"verdict": "yes"},
            {"quote": "never said"},
            {"quote": selection},
        ):
            assert status(decide, decision | wrong, **own) == 400
        assert not DECISIONS.exists()
        assert status(decide, decision, **own) == 200
        assert DECISIONS.exists()


def test_a_comparison_links_to_both_arms_and_its_answer_follows_a_decision(cli, page):
    start_repository()
    write_skill("money", "Say Use exact numbers.")
    assert cli("run", "--against", "main").returncode == 1
    with reviewing() as address:
        page.goto(address)
        expect(page.locator("h1")).to_contain_text("Worse than previous")
        expect(page.locator(".details .pill")).to_have_text(["worse than previous"])
        page.get_by_role("link", name="Proof").first.click()
        expect(page.locator(".pane h3")).to_have_text(["skilled", "previous"])
        expect(page.locator(".pane").last.locator("mark")).to_have_text("Decimal")
        page.get_by_role("button", name="Overrule").first.click()
        page.get_by_role("button", name="Save").click()
        expect(page.locator("h1")).to_contain_text("1 undecided, 1 same")
