"""Record the example in `system-calls/`: the system calls of ordinary commands, by strace.

Each line is one run of one command, as the names of its calls. `normal.txt` has runs of everyday
commands that read files. `new.txt` has more of the same, and a few odd runs; `new.labels` marks
those with 1, and `new.commands` says what each run was. Needs Linux and strace.
"""

import random
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent / "system-calls"
WORDS = ["antigen", "cell", "clone", "epitope", "marrow", "memory", "self", "thymus"]
ORDINARY = [
    "cat {file} {files}",
    "wc {file} {files}",
    "sort {file} {files}",
    "head -n {number} {file} {files}",
    "tail -n {number} {file} {files}",
    "grep {word} {file} {files}",
    "cut -c 1-{number} {file} {files}",
    "md5sum {file} {files}",
    "sed s/{word}/x/ {file} {files}",
]
ODD = [
    "sed -i s/self/other/ notes0.txt",  # a reader that rewrites its input
    "sed '1e id' notes1.txt",  # a reader that starts a shell
    "sort -S 1k --compress-program=gzip -T . notes9.txt",  # a reader that starts other programs
    "chmod 777 notes2.txt",  # a change of permissions
    "shred -n 1 -u notes3.txt",  # a file destroyed
]


def calls_of(command: str, folder: Path) -> str:
    log = folder / "strace.log"
    with (folder / "output").open("wb") as output:
        subprocess.run(
            ["strace", "-o", log, *shlex.split(command)],
            cwd=folder,
            env={"PATH": "/usr/bin:/bin", "LC_ALL": "C"},
            stdout=output,
            check=False,  # grep fails when it finds nothing
        )
    return " ".join(re.findall(r"(?m)^(\w+)\(", log.read_text()))


def ordinary_command(rng: random.Random) -> str:
    file, *files = (f"notes{n}.txt" for n in rng.sample(range(4, 16), rng.randint(1, 3)))
    fields = {"number": rng.randint(1, 60), "word": rng.choice(WORDS)}
    return rng.choice(ORDINARY).format(file=file, files=" ".join(files), **fields)


def write(name: str, lines: list[str]) -> None:
    (HERE / name).write_text("".join(f"{line}\n" for line in lines))


def main() -> None:
    rng = random.Random(0)
    normal = [ordinary_command(rng) for _ in range(300)]
    new = [ordinary_command(rng) for _ in range(55)] + ODD
    rng.shuffle(new)
    HERE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number in range(16):
            lines = (" ".join(rng.choices(WORDS, k=6)) for _ in range(5 + 3 * number**2))
            (folder / f"notes{number}.txt").write_text("\n".join(lines))
        write("normal.txt", [calls_of(command, folder) for command in normal])
        write("new.txt", [calls_of(command, folder) for command in new])
    write("new.commands", new)
    write("new.labels", [str(int(command in ODD)) for command in new])


if __name__ == "__main__":
    main()
