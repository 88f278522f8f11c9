"""The output of strace, as the system calls of each process."""

import re
from collections import Counter
from dataclasses import dataclass, field

from paratope.files.text import Source
from paratope.runtime.errors import InputError, remarks

#: A process number has at most 7 digits and starts the line, which tells it from seconds. On
#: standard error, the traced program may have left an unfinished line before it.
_EVENT = re.compile(
    r"""(?mx)^(?:
      (?: ([1-9]\d{0,6}) (?:<[^>\n]*>)?\ +
        | (?!\ [>|]\ ) [^"(\[\n]*+ \[pid\ +(\d+) (?:<[^>\n]*>)?\]\ + )?
      (?: \ *\d[\d:.]*\ + (?:\(\+\ *[\d.]+\)\ +)? )?       # times
      (?: \[[^]\n]*\]\ + )*                                # the call's number, its address
      (?: ([a-z_][a-z\d_]*+)\( | (?=<\.\.\.\ |\+\+\+\ |---\ (?:SIG|stopped)) )
      | (?=.*Process\ \d+\ (?:at|de)tached)
    )(.*)"""
)
_RESULT = re.compile(r"\) += |\.\.\.>$")
#: Stacks (-k), dumps of data (-e read=) and strace's own remarks.
_ASIDE = re.compile(r" [>|*] |\S*strace: ")
_SUMMARY = re.compile(
    r"(?m)^(?: *(?:% time|seconds|usecs/call|calls|errors|syscall|shortest|longest)){2,} *\n"
    r"-+(?: -+)+$"
)
_FORKS = {"clone", "clone2", "clone3", "fork", "vfork"}
_FORKED = re.compile(r"\) += ([1-9]\d*)")
_ATTACHED = re.compile(r"Process (\d+) (at|de)tached(?: with \d+ threads)?$")
_ENDED_CHILD = re.compile(r"--- SIGCHLD .*CLD_(?:EXITED|KILLED|DUMPED), si_pid=(\d+)")


def is_strace(sample: list[str]) -> bool:
    lines = [line for line in sample if line.strip() and not _ASIDE.match(line)][:200]
    events = [match for match in map(_EVENT.match, lines) if match]
    calls = sum(bool(_RESULT.search(match[4])) for match in events)
    notes = sum(not match[3] and match[4].endswith((" +++", " ---")) for match in events)
    return 3 * (calls + notes) > len(lines) or bool(_SUMMARY.search("\n".join(sample)))


def calls_by_process(source: Source) -> dict[str, list[str]]:
    """Each process or thread has its number for a name, or "main" if it began without one.

    Where a name comes again, as numbers do in a long trace, the later ones end in #2 and so on.
    """
    trace, sample = _Trace(), source.sample
    for text in source.texts(whole=True):
        trace.read(text)
    trace.identify_unnumbered()
    named, uses = {}, Counter[str]()
    for process in trace.processes:
        if process.calls:
            uses[name := process.name] += 1
            named[name if uses[name] == 1 else f"{name}#{uses[name]}"] = process.calls
    if not named and _SUMMARY.search("\n".join(sample)):
        raise InputError(
            f"{source.name}: holds only the counts of strace -c, not the order of the calls; "
            "trace again without -c"
        )
    if trace.has_guessed:
        remarks.info(
            "%s: some lines have no process number and could belong to several processes; "
            "strace -f -o FILE numbers every line",
            source.name,
        )
    return named


@dataclass(eq=False, slots=True)
class _Process:
    name: str
    #: When it was first heard of, and when it last showed and last forked, counting events.
    first: int
    last: int = 0
    forked: int = 0
    is_child: bool = False
    calls: list[str] = field(default_factory=list)


class _Trace:
    """On standard error, lines have numbers only while several processes live. So a line without
    one belongs to the process that is left, and the first process shows its number late, if ever.
    """

    def __init__(self) -> None:
        self.processes: list[_Process] = []
        self.has_guessed = False
        self._latest: dict[str, _Process] = {}  # by number
        self._alive: set[_Process] = set()
        self._sole: _Process | None = None  # whose lines have no number just now
        self._main: _Process | None = None  # while its number is unknown
        self._strangers: list[_Process] = []  # any of which may be the main process
        self._clock = 0
        self._call_names: dict[str, str] = {}

    def read(self, text: str) -> None:
        for bare, bracketed, call, rest in _EVENT.findall(text):
            self._clock += 1
            if number := bare or bracketed:
                process = self._latest.get(number)
                if process is None or (call and process not in self._alive):
                    process = self._start(number)
                    if self._main:
                        self._strangers.append(process)
                self._sole = None
            elif (call and " = " in rest) or _is_event(call, rest):
                process = self._sole
                if process is None or (call and process not in self._alive):
                    if not call:
                        self._note_others(None, call, rest)
                    process = self._sole = self._survivor(rest if not call else "")
            else:
                self._note_attachment(rest)
                continue
            process.last = self._clock
            if call:
                process.calls.append(self._call_names.setdefault(call, call))
                if call in _FORKS:
                    process.forked = self._clock
                elif call == "exit_group" or call == "exit":
                    self._alive.discard(process)
            elif rest.startswith(("+++ exited", "+++ killed")):
                self._alive.discard(process)
            if not call or call in _FORKS or rest.endswith("tached"):
                self._note_others(process, call, rest)

    def _start(self, name: str) -> _Process:
        self._latest[name] = process = _Process(name, self._clock)
        self.processes.append(process)
        self._alive.add(process)
        return process

    def _note_others(self, process: _Process | None, call: str, rest: str) -> None:
        """What a line tells of the birth or the end of another process."""
        if call in _FORKS or (rest.startswith("<... ") and rest.split(" ", 2)[1] in _FORKS):
            if forked := _FORKED.search(rest):
                child = self._latest.get(forked[1])  # whose lines may come before this one
                if child is None or (process and child.first < process.forked):
                    self._alive.discard(child)
                    child = self._start(forked[1])
                child.is_child = True
        elif rest.startswith("+++ superseded"):  # by a thread, which takes over this number
            self._alive.discard(self._latest.get(rest.split()[-2]))
        elif (ended := _ENDED_CHILD.match(rest)) and (child := self._latest.get(ended[1])):
            child.is_child = True
            self._alive.discard(child)
        self._note_attachment(rest)

    def _note_attachment(self, rest: str) -> None:
        if rest.endswith(("tached", "threads")) and (match := _ATTACHED.search(rest)):
            process = self._latest.get(match[1])
            if match[2] == "de":
                self._alive.discard(process)
            elif process not in self._alive:
                self._start(match[1]).is_child = True

    def identify_unnumbered(self) -> None:
        """The main process is the stranger that no line has named as a child; else the oldest."""
        strangers = [process for process in self._strangers if not process.is_child]
        if self._main and strangers:
            same = min(strangers, key=lambda process: int(process.name))
            same.name, same.calls = "main", self._main.calls + same.calls
            same.forked = same.forked or self._main.forked
            self._alive.discard(self._main)
            self.processes.remove(same)
            self.processes[self.processes.index(self._main)] = same
            self._main = None

    def _survivor(self, rest: str) -> _Process:
        """-qq and -e trace= can hide ends. Then it is the one that resumes, or that showed last."""
        if self._alive - {self._main}:
            self.identify_unnumbered()
        strangers, self._strangers = self._strangers, []
        if self._main in self._alive:
            is_alone = len(self._alive) == 1
            self.has_guessed |= not (is_alone and all(process.is_child for process in strangers))
            return self._main
        if not self._alive:
            self._main = self._start("main")
            return self._main
        resumed = rest.split(" ", 2)[1:2]
        fitting = [p for p in self._alive if p.calls[-1:] == resumed != []] or self._alive
        self.has_guessed |= len(fitting) > 1
        return max(fitting, key=lambda process: (process.last, -process.first))


def _is_event(call: str, rest: str) -> bool:
    """Not so for strace's remarks, and for what the program printed, such as "main(): failed"."""
    if not call:
        return rest.startswith(("<... ", "+++ ", "--- "))
    return '"' in rest or rest.endswith("...>") or rest.count(")") <= rest.count("(")
