"""What a TypeScript check costs beside a bare `tsc` run, with its packages cached.

python -m benchmarks.typescript_check [--runs 15]

The check is timed from the answer's text to its outcome. The bare runs compile the same two files, with the same
options and packages, in a folder that is ready. The first use installs the packages, which needs the npm registry.
"""

import argparse
import json
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from skilljudge.checks.code.programs import write_files
from skilljudge.checks.code.typescript import npm, tsc
from skilljudge.core.config import Config
from skilljudge.core.results.cache import Cache
from tests.support.environment import PINNED
from tests.support.machine import fence, grade

TARGET = 1.3
PACKAGES = {"@stellar/stellar-sdk": "", "react": ""}
FILES = {
    "ledger.ts": """\
import { rpc } from "@stellar/stellar-sdk";
export const latest = async (url: string) => (await new rpc.Server(url).getLatestLedger()).sequence;
""",
    "page.tsx": """\
import { useState } from "react";
import { latest } from "./ledger";
export default function Page({ url }: { url: string }) {
  const [ledger, setLedger] = useState(0);
  return <button onClick={async () => setLedger(await latest(url))}>{ledger}</button>;
}
""",
}


def timed(work):
    """Seconds by the clock, and of CPU with the children's."""

    def cpu():
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    start, start_cpu = time.perf_counter(), cpu()
    work()
    return time.perf_counter() - start, cpu() - start_cpu


def measure(folder, runs):
    machine = {"tools": {"tsc": str(PINNED / "tsc")}}
    config, cache = Config(machine=machine), Cache(folder / "cache.db")
    answer = "".join(fence("ts", code, f"## {path}") for path, code in FILES.items())
    (folder / "node_modules").symlink_to(npm.install(tsc.with_types(PACKAGES), config).modules)
    settings = {"compilerOptions": {**tsc.OPTIONS, "types": ["node"]}, "files": list(FILES)}
    write_files(folder, {**FILES, "tsconfig.json": json.dumps(settings)})

    def check(cache=None):
        outcome = grade("tsc --noEmit against @stellar/stellar-sdk", answer, cache=cache, machine=machine)
        assert outcome.status == "pass", outcome.reason

    works = {
        "bare tsc": lambda: subprocess.run([PINNED / "tsc"], cwd=folder, check=True),
        "its native program alone": lambda: subprocess.run([tsc.find_compiler(config).program], cwd=folder, check=True),
        "check": check,
        "repeated check": lambda: check(cache),
    }
    check(cache)
    rounds = [{name: timed(work) for name, work in works.items()} for _ in range(runs)]
    with patch.object(tsc, "run_parser", wraps=tsc.run_parser) as compiler:
        check(cache)
    medians = {name: [statistics.median(row[name][n] for row in rounds) for n in (0, 1)] for name in works}
    return medians, compiler.call_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    with tempfile.TemporaryDirectory() as folder:
        medians, compiler_runs = measure(Path(folder), parser.parse_args().runs)
    for name, (wall, cpu) in medians.items():
        print(f"{name:26}{wall * 1000:7.0f} ms, {cpu * 1000:5.0f} ms of CPU")
    wall, cpu = (ours / bare for ours, bare in zip(medians["check"], medians["bare tsc"], strict=True))
    print(f"check / bare tsc: {wall:.2f} by the clock, {cpu:.2f} by CPU (target: at most {TARGET})")
    print(f"compiler runs in a repeated check: {compiler_runs} (target: 0)")


if __name__ == "__main__":
    main()
