"""`SequenceDetector`: speed beside `CountVectorizer`, and growth with the size of the data."""

import warnings

from bench_repertoire import LANGUAGES, spliced, windows
from bench_sequences import chunk_counter, labelled, read
from harness import PROGRAMS, best_time, command, cost, figure, isolated, ratio, table

SYMBOLS = 10_000_000


def workload(name):
    if name == "ten-letter strings":
        texts = ["".join(file.read_text().split()) for file in sorted(LANGUAGES.glob("*.test"))]
        return read("languages/english.train"), spliced(windows(texts, 10), SYMBOLS // 10)
    train, items, _ = labelled(name)
    return train, items * round(SYMBOLS / sum(map(len, items)))


def time_ours(name):
    from paratope import SequenceDetector

    train, items = workload(name)
    detector = SequenceDetector().fit(train)
    return best_time(lambda: detector.anomaly_score(items))


def time_peer(name):
    train, items = workload(name)
    vectorizer = chunk_counter(train).fit(train)
    return best_time(lambda: vectorizer.transform(items), 2)


def time_growth(job):
    from paratope import SequenceDetector

    warnings.simplefilter("ignore")
    train, items, _ = labelled("adfa-ld" if job == "trace" else "hdfs")
    if job == "trace":
        calls = [call for item in items for call in item]
        items = [(calls * 5)[:SYMBOLS]]
    else:
        # Plain copies would be learnt as one, so each also gets an ending from another sequence.
        train = [
            item + train[i - copy][-copy:][:copy]
            for copy in range(job)
            for i, item in enumerate(train)
        ]
        items *= job
    fitting = best_time(lambda: SequenceDetector().fit(train))
    detector = SequenceDetector().fit(train)
    return fitting, best_time(lambda: detector.anomaly_score(items))


def write_random_words(path, megabytes, vocabulary):
    """Lines of 20 words of six letters."""
    import numpy as np

    draw = np.random.default_rng(0)
    words = draw.integers(ord("a"), ord("z") + 1, (vocabulary, 7), np.uint8)
    words[:, -1] = ord(" ")
    lines = words[draw.integers(vocabulary, size=(megabytes * 10**6 // 140, 20))].reshape(-1, 140)
    lines[:, -1] = ord("\n")
    lines.tofile(path)


def learning_random_words(folder, megabytes, vocabulary):
    text, model = folder / "words.txt", folder / "words.npz"
    isolated(write_random_words, text, megabytes, vocabulary)
    learn = [PROGRAMS / "paratope", "learn", text, "--as", "tokens", "-o", model]
    measured = command(learn, repeats=2 if megabytes < 10 else 1)
    size = f"{model.stat().st_size / 1e6:,.0f} MB"
    return [f"{megabytes} MB, of {vocabulary:,} words", cost(measured), size]


def tables(setting):
    speed = []
    for name in ("snd-cert.3", "ten-letter strings", "hdfs", "adfa-ld"):
        ours, peer = isolated(time_ours, name), isolated(time_peer, name)
        speed.append([name, cost(ours), cost(peer), ratio(peer.value, ours.value)])

    growth = []
    for label, job in (
        ("HDFS", 1),
        ("ten times HDFS", 10),
        ("one trace of 10 million calls", "trace"),
    ):
        (fitting, scoring), memory = isolated(time_growth, job)
        growth.append([label, f"{figure(fitting)} s", f"{figure(scoring)} s", f"{memory:,.0f} MB"])

    sizes = ((4, 200), (4, 5000), (4, 1_000_000), (40, 5000))
    random = [learning_random_words(setting.scratch, *size) for size in sizes]
    return [
        table(["10 million symbols of", "`anomaly_score`", "`CountVectorizer`", "ratio"], speed),
        table(["size", "fit", "score", "memory"], growth),
        table(["random tokens", "`paratope learn`", "model"], random),
    ]
