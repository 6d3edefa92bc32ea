"""Records what one version of skilljudge gives, and compares another with it. `make guard` does both.

    REFERENCE/.venv/bin/python tests/release/guard.py record RECORD --examples REFERENCE [--corpus FOLDER]
    .venv/bin/python tests/release/guard.py compare RECORD [PART...]

The version that runs is the one installed beside the interpreter. A record keeps a copy of its inputs, so that an
edited example is no difference. The exit code is 1 if anything changed or was lost; an added JSON key is only listed.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(REPO))

from tests.release.differences import Differences  # noqa: E402
from tests.release.parts import PARTS, SLOW, copy_inputs  # noqa: E402
from tests.release.recorder import Recorder, scripted_judge  # noqa: E402

OFFLINE = REPO / "tests" / "support" / "offline.py"
LINES_OF_A_CASE = 24


def cpu_seconds():
    return sum(os.times()[:4])


def observe(inputs, parts):
    """Yields each part's name, and what its commands gave."""
    with tempfile.TemporaryDirectory(prefix="guard") as scratch, scripted_judge(Path(scratch)):
        for part in parts:
            recorder = Recorder(inputs, Path(scratch).resolve(), part)
            PARTS[part](recorder)
            yield part, recorder.cases


def save(cases, file):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(cases, indent=1), encoding="utf-8")


def record(options):
    inputs = options.record / "inputs"
    if any(options.record.glob("*")) and not inputs.is_dir():
        sys.exit(f"{options.record} holds something other than a record")
    shutil.rmtree(inputs, ignore_errors=True)
    copy_inputs(options.examples, options.corpus, inputs)
    for part, cases in observe(inputs, options.parts):
        save(cases, options.record / f"{part}.json")
        print(f"{part}: {len(cases)} recorded", flush=True)
    return 0


def compare(options):
    differing = 0
    for part, cases in observe(options.record / "inputs", options.parts):
        recorded = json.loads((options.record / f"{part}.json").read_text(encoding="utf-8"))
        if options.keep:
            save(cases, options.keep / f"{part}.json")
        added = set()
        changed = 0
        for name in {**recorded, **cases}:
            found = Differences(recorded.get(name), cases.get(name))
            added |= found.added
            if found.lines:
                changed += 1
                print(f"\nDIFFERS {part}: {name}")
                print(found.text(None if options.full else LINES_OF_A_CASE))
        for key in sorted(added):
            print(f"added   {part}: {key}")
        print(f"{part}: {changed} of {len(recorded)} differ", flush=True)
        differing += changed
    return int(differing > 0)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("record", type=Path, help="the record's folder")
    parser.add_argument("parts", nargs="*", help=f"any of: {' '.join(PARTS)}. Default: all")
    parser.add_argument("--brief", action="store_true", help=f"leave out {' and '.join(SLOW)}")
    parser.add_argument("--examples", type=Path, default=REPO, help="record: the checkout whose examples are used")
    parser.add_argument("--corpus", type=Path, default=REPO.parent / "shared" / "corpus", help="record: the corpus")
    parser.add_argument("--full", action="store_true", help="compare: print every difference whole")
    parser.add_argument("--keep", type=Path, help="compare: save what this version gave in this folder")
    options = parser.parse_intermixed_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(sorted(unknown))}; there are {', '.join(PARTS)}")
    if options.action == "compare" and not (options.record / "inputs").is_dir():
        parser.error(f"{options.record} holds no record")
    options.parts = [part for part in options.parts or PARTS if not (options.brief and part in SLOW)]
    options.record = options.record.resolve()
    return options


def main():
    options = parse_options()
    if "GUARD_OFFLINE" not in os.environ:
        # A network of its own also frees the judge's port, which is fixed because digests hold it.
        environment = {"GUARD_OFFLINE": "1", "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}
        os.execve(sys.executable, [sys.executable, OFFLINE, sys.executable, *sys.argv], environment)
    code = record(options) if options.action == "record" else compare(options)
    print(f"{cpu_seconds():.0f} s of CPU")
    return code


if __name__ == "__main__":
    sys.exit(main())
