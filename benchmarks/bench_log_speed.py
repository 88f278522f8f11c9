"""Templates and new lines of a million lines of log, beside Drain3, tipping and logreduce."""

import random
import shutil
import string
from importlib.util import find_spec
from itertools import count, islice

from bench_logs import LOGS, lines_in, sets_in
from harness import PROGRAMS, best_time, command, cost, figure, isolated, on_one_core, ratio, table

LINES, NORMAL_LINES = 1_000_000, 22_000
#: A peer gets only so many lines, and its time is scaled up, which favours it.
SLOW_LINES = 100_000


def copies(lines, start):
    """Each copy has its digits rotated, from the letter `start` on."""
    for copy in count():
        rotation = str.maketrans(string.digits, (string.digits * 2)[copy % 10 :][:10])
        yield from (line[:start] + line[start:].translate(rotation) for line in lines)


def hdfs():
    parts = (lines_in(LOGS / "sessions/hdfs" / f"{name}.log.gz") for name in ("normal", "new"))
    return copies([line for part in parts for line in part], 14)


def mixed():
    return copies(
        [line for each in sets_in("templates") for line in lines_in(each / "raw.log.gz")], 0
    )


def distinct():
    """2,000 invented statements, in which two words are drawn from 200,000 names."""
    draw = random.Random(0)
    words = [
        "".join(draw.choices(string.ascii_lowercase, k=draw.randint(4, 8))) for _ in range(203_000)
    ]
    statements = [draw.sample(words[:3000], draw.randint(5, 9)) for _ in range(2000)]
    names = words[3000:]
    for line in count():
        first, second, *rest = draw.choice(statements)
        time = f"2024-03-01 {line // 3600 % 24:02}:{line // 60 % 60:02}:{line % 60:02}"
        message = f"{first} {draw.choice(names)} {second} {' '.join(rest)} {draw.choice(names)}"
        yield f"{time} INFO {message} id={draw.getrandbits(64):x} in {draw.randint(1, 99)} ms"


def write(source, folder):
    lines = list(islice(source(), LINES))
    (folder / "new.log").write_text("\n".join([*lines, ""]))
    (folder / "normal.log").write_text("\n".join([*lines[:NORMAL_LINES], ""]))


def read(path, most=LINES):
    with path.open() as file:
        return [line[:-1] for line in islice(file, most)]


def ours(path, jobs):
    from paratope import mine_templates

    lines = read(path)
    return best_time(lambda: mine_templates(lines, n_jobs=jobs))


def drain3(path):
    from drain3 import TemplateMiner
    from drain3.template_miner_config import TemplateMinerConfig

    lines, miner = read(path, SLOW_LINES), TemplateMiner(config=TemplateMinerConfig())
    return best_time(lambda: [miner.add_log_message(x) for x in lines], 1) * LINES / len(lines)


def tipping(path):
    from tipping import parse

    lines = read(path, SLOW_LINES)
    seconds = best_time(lambda: parse(lines, return_templates=False, return_masks=False), 1)
    return seconds * LINES / len(lines)


def logreduce(folder):
    """Its own tokenizer and model, each distinct line once, and without its start-up."""
    from logreduce.models import HashingNeighbors
    from logreduce.tokenizer import Tokenizer

    model, lines = HashingNeighbors(), read(folder / "new.log", SLOW_LINES)

    def tokens(lines):
        return list(dict.fromkeys(filter(None, map(Tokenizer.process, lines))))

    training = best_time(lambda: model.train(tokens(read(folder / "normal.log"))), 1)
    return training + best_time(lambda: model.test(tokens(lines)), 1) * LINES / len(lines)


def beside(peer, argument, seconds):
    if not find_spec(peer.__name__):
        return "not installed"
    taken = isolated(peer, argument).value
    return f"{figure(taken)} s, {ratio(taken, seconds)}"


def tables(setting):
    folder, mining, detecting = setting.scratch, [], []
    new, long = folder / "new.log", folder / "long.log"
    for title, source in (("HDFS", hdfs), ("11 systems", mixed), ("all distinct", distinct)):
        isolated(write, source, folder)
        one, every = (isolated(ours, new, jobs).value for jobs in (1, -1))
        peers = (beside(peer, new, every) for peer in (drain3, tipping))
        mining.append([title, f"{figure(every)} s", f"{figure(one)} s", *peers])
        with long.open("wb") as file:
            for _ in range(10):
                with new.open("rb") as part:
                    shutil.copyfileobj(part, file)
        detect = [PROGRAMS / "paratope", "detect", folder / "normal.log"]
        million, ten = command([*detect, new]), command([*detect, long], repeats=1)
        alone = on_one_core([*detect, long], repeats=1).value
        on_one = f"{figure(alone)} s, {ratio(alone, ten.value)}"
        peer = beside(logreduce, folder, million.value)
        detecting.append([title, cost(million), cost(ten), on_one, peer])
    return [
        table(
            ["a million lines", "`mine_templates`", "on one thread", "Drain3", "tipping"], mining
        ),
        table(
            [
                "`paratope detect`",
                "a million lines",
                "ten million",
                "ten million on one core",
                "logreduce, a million",
            ],
            detecting,
        ),
    ]
