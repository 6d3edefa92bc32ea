"""The parent of every program that we run. It is a script of its own, and imports little so as to start quickly.

It reads a job from the socket whose number it is given, and runs it. When the program exits, or the socket is shut
(on purpose, or because skilljudge was killed), it ends every process that the program started. Last it sends back the
exit code.
"""

import marshal
import os
import select
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36
TAG = "SESSION_TAG"


def _adopt_orphans() -> bool:
    """Have Linux hand us each descendant whose parent dies, whatever group or session it has moved to."""
    if not os.access("/proc/self/stat", os.R_OK):
        return False
    import ctypes

    return bool(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def _start(argv: list[str], env: dict[str, str]) -> int:
    if pid := os.fork():
        return pid
    try:
        os.setsid()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(argv[0], argv, env)
    except (OSError, ValueError) as error:
        os.write(2, os.fsencode(f"{argv[0]}: {getattr(error, 'strerror', error)}\n"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def _children() -> list[int]:
    children = []
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    children.append(int(name))
        except (OSError, IndexError):
            continue
    return children


def _end_adopted() -> None:
    """Only our own children are signalled: until we reap one, its id cannot pass to a stranger."""
    while True:
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return
        children = _children()
        killed = [pid for pid in children if _kill(pid)]
        if children and not killed:
            return  # they have become another user's, as under sudo
        for pid in killed:
            os.waitpid(pid, 0)


def _kill(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except OSError:
        return False
    return True


def end_tagged(tag: str, session: int) -> None:
    """Where orphans cannot be adopted: end the program's session, all that inherited the tag, and their children."""
    from contextlib import suppress

    import psutil

    for _ in range(10):  # one may start another while we look
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.status() != psutil.STATUS_ZOMBIE and (
                    os.getsid(process.pid) == session or process.environ().get(TAG) == tag
                ):
                    found += [process, *process.children(recursive=True)]
        if not found:
            return
        for process in found:
            with suppress(psutil.Error):
                process.kill()


def _wait(program: int, line: int, wake: int) -> int | None:
    """The program's exit code, or None if we were told to stop first."""
    while line not in select.select([line, wake], [], [])[0]:
        if set(os.read(wake, 4096)) != {signal.SIGCHLD}:
            break
        while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            if reaped[0] == program:
                return os.waitstatus_to_exitcode(reaped[1])
    return None


def main(line: int) -> None:
    os.set_inheritable(line, False)
    with open(line, "rb", closefd=False) as source:
        try:
            argv, env, leftovers = marshal.load(source)
        except EOFError:
            return
    wake, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)

    tag = None if _adopt_orphans() else os.urandom(8).hex()
    program = _start(argv, {**env, TAG: tag} if tag else env)
    exit_code = _wait(program, line, wake)
    if tag:
        end_tagged(tag, program)
    else:
        _end_adopted()
    try:
        os.write(line, b"%d" % (-signal.SIGKILL if exit_code is None else exit_code))
    except OSError:  # skilljudge is gone, and cannot clear up
        if leftovers:
            script = 'command -p chmod -R u+rwx "$0"; command -p rm -rf "$0"'  # as `remove_tree` does
            os.execv("/bin/sh", ["sh", "-c", f"exec 2>/dev/null; {script}", leftovers])


if __name__ == "__main__":
    main(int(sys.argv[1]))
    os._exit(0)
