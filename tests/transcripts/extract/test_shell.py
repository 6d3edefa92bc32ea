import pytest

from skilljudge.transcripts.extract.shell import simple_commands


@pytest.mark.parametrize(
    ("script", "argvs"),
    [
        ('a 1 && b \'two words\' | c "x \\"y\\""; d\\ e', [["a", "1"], ["b", "two words"], ["c", 'x "y"'], ["d e"]]),
        ("/bin/bash -lc 'npm test && ls'", [["npm", "test"], ["ls"]]),
        ("sudo -E env A=1 timeout 30 make all", [["make", "all"]]),
        ('D=a/b; cat "$D/c" ${D}/d $OTHER', [["cat", "a/b/c", "a/b/d", "$OTHER"]]),
        ("for f in a b; do cat $f; done", [["cat", "a"], ["cat", "b"]]),
        ("echo $(date) # rm -rf x", [["date"], ["echo", "$(date)"]]),
        ("cat <<'EOF' | wc -l\nrm -rf x\nEOF", [["cat"], ["wc", "-l"]]),
        ("", []),
    ],
)
def test_a_script_is_split_as_a_shell_would(script, argvs):
    assert [command.argv for command in simple_commands(script)] == argvs


def test_offsets_count_characters():
    script = "echo 你好 && git status; echo é"
    assert [script[c.start : c.end] for c in simple_commands(script)] == ["echo 你好", "git status", "echo é"]


def test_cd_is_followed_but_not_out_of_a_subshell():
    commands = simple_commands("cd a && (cd b; ls); pwd")
    assert [(c.program, c.cwd) for c in commands if c.program != "cd"] == [("ls", "a/b"), ("pwd", "a")]


def test_deep_nesting_and_doubling_variables_stay_bounded():
    assert simple_commands("(" * 5000 + "ls" + ")" * 5000) == []
    assert len(simple_commands("a=xx; " + "a=$a$a; " * 60 + "echo $a")[0].argv[1]) < 5000
