"""pydantic-evals has no reader for these files, so it is given them raw, with one `LLMJudge` an assertion."""

import sys
from pathlib import Path

from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import LLMJudge

at_once, *assertions = sys.argv[1:]
model = OpenAIChatModel("judge")
dataset = Dataset(
    name="transcripts",
    cases=[Case(name=str(path), inputs=path) for path in Path("transcripts").rglob("*.jsonl")],
    evaluators=[LLMJudge(rubric=assertion, model=model) for assertion in assertions],
)


async def read(path):
    return path.read_text(encoding="utf-8")


# A case's evaluators run side by side, so this many cases make `at_once` requests.
report = dataset.evaluate_sync(read, max_concurrency=int(at_once) // len(assertions), progress=False)
sys.exit(any(case.evaluator_failures for case in report.cases))
