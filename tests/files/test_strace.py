import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.sources import Stream

from paratope import InputError
from paratope.files.strace import calls_by_process, is_strace
from paratope.files.text import Source

SUMMARY = """% time     seconds  usecs/call     calls    errors syscall
------ ----------- ----------- --------- --------- ----------------
100.00    0.000010           5         2           read
------ ----------- ----------- --------- --------- ----------------
100.00    0.000010           5         2           total
"""
TRACES = {
    "attached to a process": (
        """strace: Process 7 attached
read(0, "", 1) = 0
clone(flags=SIGCHLDstrace: Process 8 attached
 <unfinished ...>
[pid     7] <... clone resumed>, child_tidptr=0x1) = 8
[pid     7] wait4(-1,  <unfinished ...>
[pid     8] getgid() = 0
[pid     8] +++ exited with 0 +++
<... wait4 resumed>NULL, 0, NULL) = 8
getuid() = 0
read(0, strace: Process 7 detached
 <detached ...>
""",
        {"7": "read clone wait4 getuid read", "8": "getgid"},
    ),
    "the parent exits first": (
        """clone(flags=SIGCHLD) = 8
[pid     8] getgid() = 0
[pid     7] exit_group(0) = ?
[pid     7] +++ exited with 0 +++
getpid() = 8
""",
        {"main": "clone exit_group", "8": "getgid getpid"},
    ),
    "a child with a lower number runs before vfork returns": (
        """vfork( <unfinished ...>
[pid   300] execve("/bin/true", [], 0x1) = 0
[pid 32767] <... vfork resumed>) = 300
[pid 32767] getuid() = 0
""",
        {"main": "vfork getuid", "300": "execve"},
    ),
    "a filter hides forks and ends": (
        """openat(3, "a") = 3
[pid     8] openat(3, "b") = 3
--- SIGCHLD {si_signo=SIGCHLD, si_code=CLD_EXITED, si_pid=8, si_uid=0} ---
close(3) = 0
[pid     9] close(3) = 0
[pid     9] +++ exited with 0 +++
close(4) = 0
""",
        {"main": "openat close close", "8": "openat", "9": "close"},
    ),
    "a thread calls execve": (
        """clone3({flags=CLONE_THREAD} => {parent_tid=[8]}, 88) = 8
[pid     7] pause( <unfinished ...>
[pid     8] execve("/bin/true", [], 0x1 <unfinished ...>
+++ superseded by execve in pid 8 +++
<... execve resumed>) = 0
brk(NULL) = 0x1
""",
        {"main": "clone3 pause brk", "8": "execve"},
    ),
    "a number comes again": (
        "8 getuid() = 0\n8 +++ killed by SIGKILL +++\n8 exit(0) = ?\n8 getgid() = 0\n",
        {"8": "getuid", "8#2": "exit", "8#3": "getgid"},
    ),
    "children that are not followed": (
        "fork() = 8\nwait4(-1, NULL) = 8\nfork() = 9\ngetuid() = 0\n",
        {"main": "fork wait4 fork getuid"},
    ),
    "the program prints too": (
        """write(2, "hi\\n", 3hi
) = 3
main(): failed
    print(x)
fork() = 8
[pid     7] getuid() = 0
50%[pid     8] write(1, "[pid 9] a(", 10) = 10
[pid     8] getgid() = 0
""",
        {"main": "write fork getuid", "8": "write getgid"},
    ),
    "stacks, dumps and a summary": (
        'read(0, "a", 1) = 1\n | 00000  61   [pid 9] a( |\n'
        + " > /lib/libc.so.6(read+0xd) [0x34c5d]\n" * 300
        + f"close(0) = 0\n{SUMMARY}",
        {"main": "read close"},
    ),
    "no call": ("+++ exited with 0 +++\n", {}),
}


def read(source):
    return {name: " ".join(calls) for name, calls in calls_by_process(source).items()}


@pytest.mark.parametrize("name", TRACES)
def test_each_call_goes_to_its_process(name, write, caplog):
    caplog.set_level(logging.INFO, "paratope")
    text, wanted = TRACES[name]
    source = Source(write("trace", text))
    assert is_strace(source.sample)
    assert read(source) == wanted
    assert ("could belong to several" in caplog.text) == (name == "a filter hides forks and ends")


@pytest.mark.parametrize("number", ["", "4194304 ", "12    ", "12<a b> ", "[pid    12<sh>] "])
@pytest.mark.parametrize(
    "time",
    [
        "",
        "11:39:4{} ",
        "179906278{} ",
        "179906278{}.123456 [   1] [00007f0000434c5d] ",
        "     {} ",
        "     0.00006{} ",
        "11:39:46.33576{} (+     0.000052) ",
    ],
)
def test_times_are_no_process_numbers(number, time, write):
    lines = [f"{number}{time.format(n)}getuid() = 0 <0.000007>" for n in (1, 2)]
    assert is_strace(lines)
    name = "main" if not number else "12" if "12" in number else "4194304"
    assert read(Source(write("trace", lines))) == {name: "getuid getuid"}


@pytest.mark.parametrize("text", [SUMMARY, "hi\n" * 300 + "syscall  calls\n------- ------\n"])
def test_a_summary_alone_is_refused(text, write):
    source = Source(write("trace", text))
    assert is_strace(source.sample)
    with pytest.raises(InputError, match="only the counts of strace -c"):
        calls_by_process(source)


@pytest.mark.parametrize(
    "text", ["", "open read close", "f(x)\ng(y)", "--- a/file\n+++ b/file", "a  calls\n-- -----"]
)
def test_other_text_is_not_strace(text):
    assert not is_strace(text.splitlines())


@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.sampled_from(["read", "fork", "vfork", "exit_group"]))
    ),
    st.sampled_from(["", "-q", "-qq", "-o"]),
    st.integers(1, 30),
)
def test_simulated_processes_are_told_apart(steps, option, step):
    alive, lines = {7: []}, []
    everyone = [alive[7]]

    def show(number, text):
        prefix = f"{number} " if option == "-o" else f"[pid {number}] " if len(alive) > 1 else ""
        lines.append(f"{prefix}{text}\n")

    for choice, call in [(0, "read"), *steps]:
        if not alive:
            break
        number = list(alive)[choice % len(alive)]
        alive[number].append(call)
        if "fork" in call:
            child = next(n for n in range(5, 999) if n not in alive)  # reused at once
            attached = "" if option else f"strace: Process {child} attached\n"
            show(
                number, f"{call}({attached}" + (" <unfinished ...>", f") = {child}")[call == "fork"]
            )
            everyone.append(alive.setdefault(child, []))
            if call == "vfork":
                alive[child].append("execve")
                show(child, "execve() = 0")
                show(number, f"<... vfork resumed>) = {child}")
        else:
            show(number, f"{call}(0) = ?")
        if call == "exit_group":
            if option != "-qq":
                show(number, "+++ exited with 0 +++")
            del alive[number]
    found = calls_by_process(Stream("".join(lines), step))
    assert sorted(found.values()) == sorted(filter(None, everyone))
