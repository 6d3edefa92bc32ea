"""Writes the run folders, baselines and state of a folder such as v1-suites, with the version that it is to stand for.

RELEASE/.venv/bin/python tests/support/offline.py RELEASE/.venv/bin/python -m tests.stored.store_suites FOLDER
"""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from tests.release.recorder import Recorder, scripted_judge

SCRATCH = Path("/tmp/stored")  # digests cover the paths in a launch's metadata, so they cannot be edited out later
BOTH_ARMS = "run --baseline --jobs 1 --out run"
COMMANDS = {
    "ordinary": [BOTH_ARMS, "review run", "calibrate run"],
    "governed": [BOTH_ARMS],
    "task": [BOTH_ARMS],
    "golden": ["golden cases.jsonl --subject 'command:sh subject.sh' --jobs 1 --out run"],
}
DECISIONS = "p\nf\nq\n"


def store(recorder, name, target):
    recorder.enter(name)
    for line in COMMANDS[name]:
        done = recorder.run(line, input=DECISIONS)
        assert done["exit"] in (0, 1), done
    for cache in recorder.project.glob(".skilljudge/*.sqlite"):
        with closing(sqlite3.connect(cache)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    left_out = shutil.ignore_patterns(".gitignore", "*.lock", "last-out")
    for made, kept in (("run", "run"), ("baselines", "baselines"), (".skilljudge", "state")):
        if (recorder.project / made).is_dir():
            shutil.copytree(recorder.project / made, target / kept, ignore=left_out)


def main(folder):
    SCRATCH.mkdir()
    try:
        with scripted_judge(SCRATCH):
            for name in COMMANDS:
                store(Recorder(folder, SCRATCH, "suites"), name, folder / name)
    finally:
        shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
