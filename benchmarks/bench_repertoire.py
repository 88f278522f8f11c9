"""`Repertoire` and `negsel` beside negsel2.jar."""

import random
import warnings
from itertools import islice

from harness import (
    DATA,
    PROGRAMS,
    Measured,
    best_time,
    command,
    cost,
    figure,
    isolated,
    ratio,
    table,
)

LANGUAGES = DATA / "sequences" / "languages"
ENGLISH = LANGUAGES / "english.train"
PEPTIDES = DATA / "sequences" / "peptides"
CALLS = DATA / "sequences" / "snd-cert"
MILLION = 1_000_000


def spliced(pieces, count):
    """Distinct strings, each the first half of one real string and the second half of another."""
    rng, half, strings = random.Random(0), len(pieces[0]) // 2, {}
    while len(strings) < count:
        strings[rng.choice(pieces)[:half] + rng.choice(pieces)[half:]] = None
    return list(strings)


def windows(lines, n):
    return sorted({line[i : i + n] for line in lines for i in range(len(line) - n + 1)})


def write_million(path):
    texts = ["".join(file.read_text().split()) for file in sorted(LANGUAGES.glob("*.test"))]
    path.write_text("\n".join(spliced(windows(texts, 10), MILLION)) + "\n")


def head(source, count, path):
    with source.open() as lines:
        path.write_text("".join(islice(lines, count)))
    return path


def time_english(path, r):
    from paratope import Repertoire

    own, strings = ENGLISH.read_text().split(), path.read_text().split()
    return best_time(lambda: Repertoire(own, n=10, r=r).count(strings), 5)


def time_large(own_path, n, r, strings_of):
    """Seconds to train, and strings a second after that."""
    from paratope import Repertoire

    warnings.simplefilter("ignore")
    own, strings = own_path.read_text().split(), strings_of(n)
    training = best_time(lambda: Repertoire(own, n=n, r=r).size)
    repertoire = Repertoire(own, n=n, r=r)
    return training, len(strings) / best_time(lambda: repertoire.count_exact(strings), 2)


def malaria(_):
    return (PEPTIDES / "mal-6mers.txt").read_text().split()


def call_windows(n):
    lines = (CALLS / "snd-cert.3.test").read_text().split()
    return spliced(windows(lines, n), 100_000 if n < 50 else 2000)


def tables(setting):
    million, part = setting.scratch / "million", setting.scratch / "part"
    isolated(write_million, million)

    def jar(own, options, stdin, repeats=1):
        return command(
            ["java", "-jar", setting.jar, "-self", own, *options.split()], stdin, repeats
        )

    def jar_pace(own, options, source, count):
        """Its start-up and training, and its seconds for each string after that."""
        start = jar(own, options, head(source, 0, part)).value
        whole = jar(own, options, head(source, count, part))
        return start, (whole.value - start) / count, whole.megabytes

    counting = []
    for r in range(2, 11):
        ours, peer = isolated(time_english, million, r), ["absent", ""]
        if setting.jar:
            _, pace, memory = jar_pace(
                ENGLISH, f"-n 10 -r {r} -c", million, {2: 50_000, 3: 10_000}.get(r, 2000)
            )
            peer = [f"{figure(1 / pace)}/s, {memory:,.0f} MB", ratio(pace * MILLION, ours.value)]
        counting.append([r, f"{figure(MILLION / ours.value)}/s, {ours.megabytes:,.0f} MB", *peer])

    commands = []
    small = LANGUAGES / "english.test"
    for flags, stdin in [
        ("-c -l", million),
        ("-k", million),
        ("", million),
        ("-c -l", small),
        ("", small),
    ]:
        options, repeats = f"-n 10 -r 4 {flags}".strip(), 3 if stdin == million else 10
        ours = command([PROGRAMS / "negsel", "-self", ENGLISH, *options.split()], stdin, repeats)
        cells = ["absent", ""]
        if setting.jar:
            if "-c" in flags and stdin == million:
                start, pace, memory = jar_pace(ENGLISH, options, million, 3000)
                peer = Measured(start + pace * MILLION, memory)
            else:
                peer = jar(ENGLISH, options, stdin, repeats)
            cells = [cost(peer), ratio(peer.value, ours.value)]
        commands.append(
            [f"`{options}`", "1,000,000" if stdin == million else 124, cost(ours), *cells]
        )
    with part.open("wb") as file:
        file.writelines([million.read_bytes()] * 10)
    tenfold = command(
        [PROGRAMS / "negsel", "-self", ENGLISH, "-n", 10, "-r", 4, "-c", "-l"], part, 1
    )
    commands.append(["`-n 10 -r 4 -c -l`", "10,000,000", cost(tenfold), "", ""])

    large = []
    jobs = [("peptides", PEPTIDES / "self-6mers.txt", 6, r, malaria) for r in (3, 4, 5)]
    jobs.append(("system calls", CALLS / "snd-cert.train", 15, 4, call_windows))
    for name, own, n, r, strings_of in jobs:
        (training, rate), memory = isolated(time_large, own, n, r, strings_of)
        peer = "wrong counts" if strings_of is call_windows else "absent"
        if setting.jar and strings_of is malaria:
            count = {3: 2000, 4: 100, 5: 10}[r]
            start, pace, peak = jar_pace(
                own, f"-n {n} -r {r} -c", PEPTIDES / "mal-6mers.txt", count
            )
            peer = f"{figure(start)} s, {figure(1 / pace)}/s, {peak:,.0f} MB"
        large.append(
            [
                f"{name}, n={n}, r={r}",
                f"{figure(training)} s, {figure(rate)}/s, {memory:,.0f} MB",
                peer,
            ]
        )

    return [
        table(["r", "`Repertoire.count`", "the jar", "ratio"], counting),
        table(["command", "strings", "`negsel`", "the jar", "ratio"], commands),
        table(["large self", "`Repertoire`: training, strings, memory", "the jar"], large),
    ]
