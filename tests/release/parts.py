"""The commands that the guard runs, in parts that can be asked for by name."""

import re
import shutil
from pathlib import Path

TESTS = Path(__file__).parents[1]
COMMANDS = "run baseline grade show list check report calibrate review golden route init doctor".split()  # noqa: SIM905
JUDGE = "--judge openai:scripted-judge --jobs 1"


def copy_inputs(checkout, corpus, inputs):
    def copy(source, target, *left_out):
        shutil.copytree(source, inputs / target, ignore=shutil.ignore_patterns("__pycache__", *left_out))

    for name in ("skills", "scenarios", "transcripts", "baselines", "labels", "examples/routing"):
        copy(checkout / name, f"examples/{name}")
    copy(checkout / "examples" / "golden", "golden-examples")
    copy(checkout / "examples" / "governed", "governed-examples")
    copy(checkout / "tests" / "data" / "tasks", "task-examples/tasks")
    for name in ("ordinary", "governed", "task", "golden"):
        copy(TESTS / "stored" / "v1-suites" / name, name, "run", "baselines", "state")
    if corpus.is_dir():
        copy(corpus, "corpus", "labels")
    else:
        print(f"{corpus} is not there, so the corpus is left out.")


def every_report(guard, run):
    if guard.timed:
        # A report rounds and sums durations, so they are fixed before it reads them.
        results = guard.project / run / "results.jsonl"
        results.write_text(re.sub(r'("seconds\w*": ?)[\d.e-]+', r"\g<1>1.5", results.read_text()))
    guard.run(f"report {run} --format html --output {run}.html --json")
    guard.keep_files(f"{run}.html")
    for format in ("markdown", "junit", "csv"):
        guard.run(f"report {run} --format {format}")
    guard.run(f"report {run} --format skill-creator --output {run}-export")
    guard.keep_files(f"{run}-export/**/*")


def both_arms(guard):
    """Launch both arms, carry on, reuse the baselines, and keep all that is stored."""
    guard.both("list")
    guard.both("run --baseline --dry-run")
    guard.run("run --baseline --jobs 1 --out first --json")
    guard.keep_files("first/run.json")
    guard.keep_files("first/transcripts/**/*")
    guard.keep_files("baselines/**/*")
    guard.run("run --baseline --jobs 1 --out first")
    guard.run("run --baseline --jobs 1 --out second")
    guard.both("check --no-snippets")
    graded = guard.run("grade first/transcripts --jobs 1 --out graded --json")
    if isinstance(graded["stdout"], dict):
        for trial in graded["stdout"]["trials"]:
            trial["inputs_digest"] = "<digest>"  # it covers the transcript's metadata, which holds a duration
    every_report(guard, "first")


def usage(guard):
    for line in ("", "--help", "--version", "nothing", "grade missing", "run --trials 0", "report", "list"):
        guard.run(line)
    for name in COMMANDS:
        guard.run(f"{name} --help")
    guard.enter("ordinary")
    shutil.rmtree(guard.project / "scenarios")
    (guard.project / "skilljudge.toml").unlink()
    guard.both("init --github --agent claude --judge none")
    for pattern in ("skilljudge.toml", "**/scenarios/**/*", ".github/**/*"):
        guard.keep_files(pattern)


def examples(guard):
    guard.enter("examples")
    guard.both("list")
    guard.both("check --no-snippets")
    guard.both("run --baseline --dry-run --agent claude:scripted-model --judge none")
    files = guard.files("transcripts/**/*.jsonl")
    guard.call_on_each("show", files)
    guard.both(f"show {files[0]}")
    guard.run(f"show {files[1]} --full")
    guard.run(f"grade transcripts baselines {JUDGE} --out both --json")
    guard.run(f"grade transcripts {JUDGE} --out skilled")
    guard.run("grade transcripts --judge none --tiers trigger --jobs 1 --out triggers --fail-under 0.5 --json")
    every_report(guard, "both")
    guard.both("report skilled --against both --format markdown --output compared.md")
    guard.keep_files("compared.md")
    guard.both(f"calibrate labels/coding.jsonl {JUDGE}")


def routing(guard):
    guard.enter("examples", timed=True)
    for cases in ("", "examples/routing/cases.json", "examples/routing/hard-cases.json"):
        guard.both(f"route {cases}")


def ordinary(guard):
    guard.enter("ordinary", timed=True)
    both_arms(guard)
    guard.run("review first", input="p\nf\nq\n")
    guard.keep_files("first/labels.jsonl")
    guard.run("calibrate first --jobs 1 --json")
    guard.both("report second --against first --format markdown --output compared.md")
    guard.both("baseline --reuse --jobs 1 --out reused-{}")
    guard.run("baseline money/plain --until-settled --jobs 1 --out settled --json")
    guard.run("run money/invoice --trials 1 --sandbox auto --jobs 1 --out confined --json")
    scenario = guard.project / "scenarios" / "money" / "invoice.yaml"
    for old, new in (("Rounds ties", "Rounds all ties"), ("a cent off", "two cents off")):
        scenario.write_text(scenario.read_text().replace(old, new))
        guard.run("check --no-snippets --json")
        guard.run("run money/invoice --baseline --dry-run --out first")
        guard.run("run money/invoice --baseline --jobs 1 --out first --json")


def governed(guard):
    guard.enter("governed-examples")
    guard.both("list")
    guard.both("check --no-snippets")
    guard.both("run --baseline --dry-run --agent api:openai:scripted --judge none")
    guard.enter("governed", timed=True)
    both_arms(guard)


def tasks(guard):
    guard.enter("task-examples", timed=True)
    guard.both("list")
    guard.both("run --agent oracle --jobs 1 --out oracle-{}")
    guard.run("run --agent nop --jobs 1 --out nop --json")
    guard.run("run ledger --agent oracle --dataset default --jobs 1 --out default")
    guard.enter("task", timed=True)
    both_arms(guard)


def golden(guard):
    guard.enter("golden", timed=True)
    guard.both("golden cases.jsonl --subject 'command:sh subject.sh' --jobs 1 --out {}")
    guard.run("golden cases.jsonl --subject 'command:sh subject.sh' --jobs 1 --out json --json")
    guard.keep_files("json/run.json")
    guard.keep_files("json/transcripts/**/*")
    every_report(guard, "json")
    guard.run("golden cases.jsonl --subject 'command:sh subject.sh' --tolerance 1% --jobs 1 --out near --json")
    guard.run("golden cases.jsonl --subject 'command:sh missing.sh' --jobs 1 --out broken --json")
    guard.enter("golden-examples", timed=True)
    guard.run("golden cache_policy --subject 'command:python -S cache_policy/policy.py' --jobs 1 --out policy --json")


def skillware(guard):
    guard.enter("golden-examples", timed=True)
    guard.run("golden skillware/token_limiter.yaml --subject skillware:monitoring/token_limiter --jobs 1 --out limiter")
    guard.run(
        "golden skillware/mask_then_compress.yaml --jobs 1 --out chain --json"
        " --subject skillware:compliance/pii_masker --subject skillware:optimization/prompt_rewriter"
        " --map '{raw_text: $output.sanitized_text, compression_aggression: $input.level}'"
    )


def corpus_suites(guard):
    if not (guard.inputs / "corpus").is_dir():
        return
    guard.enter("corpus")
    stellar = "--scenarios stellar/evals/scenarios --skills stellar/skills"
    for suite in (stellar, "--scenarios real-suite/scenarios", "--scenarios eval-files"):
        guard.both(f"list {suite}")
        guard.both(f"check --no-snippets {suite}")
    guard.both(f"run --baseline --dry-run --judge none {stellar}")
    guard.timed = True
    guard.both(f"route {stellar}")


def corpus_show(guard):
    if not (guard.inputs / "corpus").is_dir():
        return
    guard.enter("corpus")
    folders = ("captured/*", "transcripts", "real-suite/transcripts", "answers")
    files = [file for folder in folders for file in guard.files(f"{folder}/**/*")]
    guard.call_on_each("show", files)
    for file in files[::16]:
        guard.run(f"show {file}")
        guard.run(f"show {file} --format atif")


def corpus_grade(guard):
    if not (guard.inputs / "corpus").is_dir():
        return
    guard.enter("corpus")
    guard.both(f"grade real-suite/transcripts --scenarios real-suite/scenarios {JUDGE} --out real-{{}}")
    every_report(guard, "real-json")
    shutil.copy(guard.inputs / "ordinary" / "scenarios" / "money" / "invoice.yaml", guard.project)
    guard.run(f"grade captured transcripts answers --scenario invoice.yaml {JUDGE} --out formats --json")


def tools(guard):
    """What looks for compilers and agents. It finds Python alone."""
    guard.enter("examples", timed=True)
    guard.both("check")
    guard.enter("ordinary")
    guard.both("doctor")


PARTS = {
    "usage": usage,
    "examples": examples,
    "routing": routing,
    "ordinary": ordinary,
    "governed": governed,
    "tasks": tasks,
    "golden": golden,
    "corpus-suites": corpus_suites,
    "corpus-show": corpus_show,
    "corpus-grade": corpus_grade,
    "skillware": skillware,
    "tools": tools,
}
SLOW = ("skillware", "tools")
