"""How long 1,000 queries take over 1,000 skills: `python -m benchmarks.routing`."""

import json
import random
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path
from typing import Any

from skilljudge.core.files.data import read_document
from skilljudge.routing.corpus import corpus_cases
from skilljudge.routing.embedding import route_by_cosine
from skilljudge.routing.lexical import route_lexically

SKILLS = QUERIES = 1000
DIMENSIONS = 384
TARGET_SECONDS = 2


def corpus(dimensions: int) -> dict[str, Any]:
    """Made-up words with a natural spread of frequencies. A fifth of the skills and queries are in Han characters."""
    rng = random.Random(0)
    latin = ["".join(rng.choices("abcdefghiklmnoprstuvw", k=rng.randint(4, 9))) for _ in range(8000)]
    han = ["".join(chr(0x4E00 + rng.randrange(3000)) for _ in range(2)) for _ in range(8000)]
    zipf = list(accumulate(1 / rank for rank in range(1, 8001)))

    candidates: list[dict[str, Any]] = []
    cases: list[dict[str, Any]] = []
    for number in range(SKILLS):
        vocabulary, space = (han, "") if number % 5 == 0 else (latin, " ")
        words = rng.choices(vocabulary, cum_weights=zipf, k=50)
        name = f"{rng.choice(latin)}-{number}"
        query = rng.sample(words, 8) + rng.choices(vocabulary, cum_weights=zipf, k=12)
        candidates.append({"name": name, "description": space.join(words)})
        cases.append({"task": space.join(query), "expected": [name]})
        if dimensions:
            vector = [round(rng.gauss(0, 1), 4) for _ in range(dimensions)]
            candidates[-1]["vector"] = vector
            cases[-1]["queryVector"] = [round(value + rng.gauss(0, 1), 4) for value in vector]
    return {"defaults": {"limit": 3}, "candidates": candidates, "cases": cases[:QUERIES]}


def main() -> None:
    print(f"{QUERIES:,} queries over {SKILLS:,} skills. Target: under {TARGET_SECONDS} s.")
    for name, router, dimensions in (("lexical", route_lexically, 0), ("embedding", route_by_cosine, DIMENSIONS)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "cases.json")
            path.write_text(json.dumps(corpus(dimensions)))
            requests = [case.request for case in corpus_cases(read_document(path))]
            start, cpu_start = time.perf_counter(), time.process_time()
            router(requests)
            routing, cpu = time.perf_counter() - start, time.process_time() - cpu_start

            command = [sys.executable, "-m", "skilljudge", "route", path.name, "--router", name, "--json"]
            start = time.perf_counter()
            report = json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=False).stdout)
            whole = time.perf_counter() - start
        assert (report["cases"], report["errors"]) == (QUERIES, 0)
        print(f"{name:<10} routing {routing:.2f} s (CPU {cpu:.2f} s), the whole command {whole:.2f} s")


if __name__ == "__main__":
    main()
