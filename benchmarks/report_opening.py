"""How long the HTML report of 1,000 made-up trials takes to write, to open, to show a proof and to search."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from skilljudge.core.events import Usage
from tests.support.browser import chromium
from tests.support.graded import SKILL, check, quoted, save_run, trial, trigger
from tests.support.streams import call, claude_stream, load, say

TARGET_WRITING, TARGET_OPENING = 4, 2  # seconds
REPEATS = 3  # the median counts
AGENTS = ("claude", "codex")
CHECKS = 6
WORDS = "wallet sign submit network ledger account balance import const await return error retry fee memo".split()  # noqa: SIM905


def make_trials(folder: Path, scenarios: int, repeats: int) -> list:
    """Each transcript has 10 commands with long output, a file and an answer: about 60 KB."""
    rng = random.Random(1)

    def prose(lines: int) -> str:
        return "\n".join(" ".join(rng.choices(WORDS, k=10)) for _ in range(lines))

    trials = []
    for scenario, agent, arm, number in (
        (f"topic-{s % 8}/case-{s:03}", agent, arm, number)
        for s in range(scenarios)
        for agent in AGENTS
        for arm in ("skilled", "baseline")
        for number in range(1, repeats + 1)
    ):
        skilled, answer = arm == "skilled", prose(60)
        steps = [call("Bash", {"command": f"cat part-{n}.txt"}, prose(70)) for n in range(10)]
        steps += [call("Write", {"file_path": "pay.ts", "content": prose(60)}, "Done"), say(answer)]
        path = claude_stream(folder / f"{len(trials)}.jsonl", *([load(SKILL)] if skilled else []), *steps)
        evidence = quoted(path, answer.split("\n")[30])
        checks = [
            check("P", f"b{n}", f"Does step {n}", evidence=(evidence,))
            if rng.random() < (0.93 if skilled else 0.7)
            else check("F", f"b{n}", f"Does step {n}", reason="Not done.")
            for n in range(CHECKS)
        ]
        fields = {"transcript": str(path), "usage": Usage(20_000, 15_000, 900, 0.04), "seconds": 30, "scripted": True}
        fields |= {"number": number, "agent": agent, "skills_loaded": (SKILL,) * skilled}
        trials.append(trial(scenario, arm, trigger("P" if skilled else "S"), *checks, **fields))
    return trials


def write_page(folder: Path) -> tuple[float, float]:
    """The seconds that the whole of `skilljudge report` takes, and its CPU seconds."""
    before = os.times()
    subprocess.run([sys.executable, "-m", "skilljudge", "report", "run"], cwd=folder, check=True, capture_output=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return after.elapsed - before.elapsed, cpu


def open_page(browser, page_file: Path) -> tuple[float, float, float, float]:
    """Seconds until the grid is painted, the page's CPU seconds by then, and seconds for a proof and a search."""
    page = browser.new_page()
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    started = time.perf_counter()
    page.goto(page_file.as_uri())
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    opened = time.perf_counter()
    metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
    page.locator(".cell:not(:first-child):has(.pass)").first.click()
    page.locator("mark").first.wait_for()
    proved = time.perf_counter()
    page.keyboard.press("Escape")
    page.locator("dialog").wait_for(state="hidden")
    asked = time.perf_counter()
    page.get_by_role("searchbox").fill("nowhere")
    page.get_by_text("No scenario matches").wait_for(timeout=120_000)
    searched = time.perf_counter()
    page.close()
    return opened - started, metrics["ProcessTime"], proved - opened, searched - asked


def medians(measure) -> list[float]:
    return [statistics.median(column) for column in zip(*(measure() for _ in range(REPEATS)), strict=True)]


def measure(browser, folder: Path, scenarios: int, repeats: int) -> None:
    trials = make_trials(folder, scenarios, repeats)
    page_file = save_run(folder / "run", trials).path / "report.html"
    writing, writing_cpu = medians(lambda: write_page(folder))
    opening, opening_cpu, proving, searching = medians(lambda: open_page(browser, page_file))
    print(f"{len(trials):,} trials of {scenarios} scenarios, {page_file.stat().st_size / 1e6:.0f} MB")
    print(f"  written in {writing:.1f} s (target: {TARGET_WRITING} s), with {writing_cpu:.1f} s of CPU")
    print(f"  opens in {opening:.2f} s (target: {TARGET_OPENING} s), with {opening_cpu:.2f} s of CPU")
    print(f"  shows a proof in {proving:.2f} s, and first searches every transcript in {searching:.1f} s")


def main() -> None:
    with chromium() as browser:
        for scenarios, repeats in ((50, 5), (250, 1)):
            with tempfile.TemporaryDirectory() as folder:
                measure(browser, Path(folder), scenarios, repeats)


if __name__ == "__main__":
    main()
