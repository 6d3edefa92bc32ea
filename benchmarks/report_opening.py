"""How long the HTML report of 1,000 made-up trials takes to write, to open and to show a proof. Medians of five."""

import random
import statistics
import tempfile
import time
from pathlib import Path

from skilljudge.analysis.summary import summarize
from skilljudge.core.events import Usage
from skilljudge.reports.html.page import render
from tests.support.browser import chromium
from tests.support.graded import SKILL, check, quoted, report_of, trial, trigger
from tests.support.streams import call, claude_stream, load, say

TARGET_SECONDS = 2
OPENINGS = 5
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


def open_page(browser, page_file: Path) -> tuple[float, float, float]:
    """Seconds until the grid is painted, the page's CPU seconds by then, and seconds from a click to its quote."""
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
    page.close()
    return opened - started, metrics["ProcessTime"], proved - opened


def measure(browser, folder: Path, scenarios: int, repeats: int) -> None:
    report = report_of(folder / "run", make_trials(folder, scenarios, repeats))
    started = time.process_time()
    summarize(report.run.info, report.trials)
    summarised = time.process_time()
    (page_file := folder / "report.html").write_text(render(report), encoding="utf-8")
    written = time.process_time()
    times = [open_page(browser, page_file) for _ in range(OPENINGS)]
    opening, working, proving = (statistics.median(column) for column in zip(*times, strict=True))
    print(f"{len(report.trials):,} trials of {scenarios} scenarios, {page_file.stat().st_size / 1e6:.0f} MB")
    print(f"  summarised in {1000 * (summarised - started):.0f} ms, written in {written - summarised:.1f} s of CPU")
    print(f"  opens in {opening:.2f} s (target: under {TARGET_SECONDS} s), with {working:.2f} s of CPU")
    print(f"  shows a proof in {proving:.2f} s")


def main() -> None:
    with chromium() as browser:
        for scenarios, repeats in ((50, 5), (250, 1)):
            with tempfile.TemporaryDirectory() as folder:
                measure(browser, Path(folder), scenarios, repeats)


if __name__ == "__main__":
    main()
