import subprocess

import pytest

from skilljudge.core.metadata import Metadata, write_metadata
from skilljudge.transcripts.extract.extraction import extract, read_facts
from tests.support.streams import CWD, call, claude_stream


def write(path, content):
    return call("Write", {"file_path": path, "content": content})


def bash(command, output="", error=False):
    return call("Bash", {"command": command}, output, error)


def contents(facts):
    return {file.relative: file.content for file in facts.files.values()}


@pytest.mark.parametrize(
    "script",
    [
        "cat > a.py <<'EOF'\n\n  indented $HOME `x`\nEOF",
        "mkdir d && cd d && cat <<EOF > a.txt\nprice \\$5 é\nEOF\necho done",
        "cat <<-'END' | tee a b >/dev/null\n\tone\n\tEND",
        "cat <<'A' > a && echo ok\n1\nA\ncat >> a <<'B'\n2\nB",
        "cat > empty <<'EOF'\nEOF",
        "echo one two > a; echo -n 'three' >> a; printf '%s\\n' x y > b",
        "{ echo a; echo b; } > both",
        "echo x > a.txt; mkdir d; cp a.txt d; mv a.txt b.txt; cat b.txt b.txt > c.txt",
        "mkdir d; echo x > d/a; echo y > b.tmp; echo z > keep; rm -r d *.tmp",
        "bash -c 'echo hi > a' 2>/dev/null",
    ],
)
def test_files_written_through_the_shell_are_as_bash_leaves_them(facts_of, tmp_path, script):
    (folder := tmp_path / "real").mkdir()
    subprocess.run(["bash", "-c", script], cwd=folder, check=True, capture_output=True)
    real = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}
    assert contents(facts_of(bash(script))) == real


@pytest.mark.parametrize(
    "step",
    [
        bash("sed -i s/1/2/ a.py"),
        bash("python gen.py > a.py"),
        bash("cat > a.py <<EOF\n$VALUE\nEOF"),
        bash("python3 -c \"open('a.py', 'w').write('y')\""),
        bash("python - <<'EOF'\np = Path('a.py')\np.write_text(p.read_text().replace('1', '2'))\nEOF"),
        bash("node -e \"fs.writeFileSync('./a.py', 'y')\""),
        bash("npx prettier --write a.py"),
        bash("test -f x || echo y > a.py"),
        call("Edit", {"file_path": "a.py", "old_string": "not there", "new_string": "y"}),
        call("NotebookEdit", {"notebook_path": "a.py", "new_source": "y"}),
    ],
)
def test_a_file_whose_end_cannot_be_known_has_no_content(facts_of, step):
    assert contents(facts_of(write("a.py", "x = 1\n"), step)) == {"a.py": None}


def test_a_program_that_only_reads_a_file_leaves_its_content_known(facts_of):
    report = bash("python -c \"open('out.txt', 'w').write(open('a.py').read())\"")
    assert contents(facts_of(write("a.py", "x = 1\n"), report)) == {"a.py": "x = 1\n"}


def test_only_what_succeeded_is_replayed(facts_of):
    edits = [{"old_string": "a", "new_string": "b", "replace_all": True}, {"old_string": "b", "new_string": "c"}]
    facts = facts_of(
        write("f", "a a"),
        call("Write", {"file_path": "f", "content": "refused"}, "Permission to use Write has been denied", error=True),
        call("MultiEdit", {"file_path": f"{CWD}/f", "edits": edits}),
        bash("echo x > /etc/g", "Exit code 1\nbash: /etc/g: Permission denied", error=True),
        bash("cat > t.py <<'EOF'\nboom\nEOF\npython t.py", "Exit code 1\nNameError", error=True),
        call("Write", {"file_path": "late", "content": "never came back"}, None),
    )
    assert contents(facts) == {"f": "c b", "t.py": "boom\n"}


def test_patches_add_change_move_and_delete(facts_of):
    patch = (
        "*** Begin Patch\n*** Add File: new.txt\n+hello\n*** Delete File: gone\n"
        "*** Update File: a.py\n*** Move to: b.py\n@@ def g():\n-    pass\n+    return 1\n*** End Patch"
    )
    unified = "--- a/new.txt\n+++ b/new.txt\n@@ -1 +1,2 @@\n hello\n+world"
    facts = facts_of(
        write("a.py", "def f():\n    pass\ndef g():\n    pass\n"),
        write("gone", "x"),
        bash(f"apply_patch <<'EOF'\n{patch}\nEOF"),
        bash(f"git apply <<'EOF'\n{unified}\nEOF"),
    )
    assert contents(facts) == {"new.txt": "hello\nworld\n", "b.py": "def f():\n    pass\ndef g():\n    return 1\n"}


def test_the_workspace_wins_over_the_replay(project):
    path = claude_stream(project / "1.jsonl", write("a", "old"), write("removed", "x"), write("/tmp/outside", "y"))
    write_metadata(path, Metadata(files={"a": "new", "made.png": None}))
    assert contents(read_facts(path)) == {"a": "new", "made.png": None, "/tmp/outside": "y"}


def test_closing_events_are_the_same_however_often_they_are_extracted(facts_of):
    facts = facts_of(write("a", "text"))
    assert extract(facts.transcript).events == facts.events
    assert facts.events[facts.files[f"{CWD}/a"].event].text == "text"


def test_a_path_in_a_transcript_writes_nothing(facts_of, tmp_path):
    facts_of(write(str(tmp_path / "escaped"), "x"), bash(f"echo x > {tmp_path}/escaped"))
    assert not (tmp_path / "escaped").exists()
