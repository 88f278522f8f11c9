"""Ra/Isis on glyphs, and aiNet on shapes, beside their peers."""

import sys
import warnings
from statistics import mean
from unittest.mock import patch

from harness import DATA, ROOT, best_time, cost, isolated, ratio, table

SHAPES = DATA / "tables" / "cluster"
SEEDS = range(5)


def glyphs(characters):
    import numpy as np

    bitmaps = np.load(DATA / "glyphs" / "gb2312.npz")["bitmaps"][:, :characters]
    return bitmaps.reshape(-1, 16, 16), np.tile(np.arange(characters), 3)


def experiment(characters, shapespace):
    """The mean ARI of: the printed method's best level, ours, `labels_`, Ward, and a map."""
    import numpy as np
    from minisom import MiniSom
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.metrics import adjusted_rand_score as ari

    from paratope import RaIsis

    warnings.simplefilter("ignore")
    bitmaps, truth = glyphs(characters)
    settings = {
        "shapespace": shapespace,
        "preprocess": () if shapespace == "strokes" else "upper_left",
    }

    def best_level(model):
        return max(ari(truth, model.labels_at(level + 1)) for level in range(model.n_levels_))

    def map_units(points, seed):
        side = round(characters**0.5)
        grid = MiniSom(side, side, points.shape[1], sigma=1.0, random_seed=seed)
        grid.random_weights_init(points)
        grid.train(points, 20 * len(points), random_order=True)
        return [side * row + column for row, column in map(grid.winner, points)]

    models = [RaIsis(**settings, random_state=seed).fit(bitmaps) for seed in SEEDS]
    points = models[0].levels_[0]._points(bitmaps).astype(np.float64)
    is_small = characters < 100
    printed = (RaIsis(method="printed", **settings, random_state=s).fit(bitmaps) for s in SEEDS)
    return [
        mean(map(best_level, printed)) if is_small and shapespace != "strokes" else None,
        mean(map(best_level, models)),
        mean(ari(truth, model.labels_) for model in models),
        ari(truth, AgglomerativeClustering(characters).fit_predict(points)),
        mean(ari(truth, map_units(points, seed)) for seed in SEEDS) if is_small else None,
    ]


def shape_scores(name):
    import numpy as np
    from genieclust import Genie
    from sklearn.cluster import HDBSCAN
    from sklearn.metrics import adjusted_rand_score as ari

    from paratope import AiNet

    warnings.simplefilter("ignore")
    rows, truth = np.split(np.loadtxt(SHAPES / f"{name}.csv", delimiter=",", skiprows=1), [-1], 1)
    count = len(set(truth := truth.ravel()))
    told, untold = (
        mean(ari(truth, AiNet(k, random_state=seed).fit_predict(rows)) for seed in SEEDS)
        for k in (count, None)
    )
    return [
        told,
        mean(ari(truth, on_random_cells(rows, count, seed)) for seed in SEEDS),
        ari(truth, Genie(count).fit_predict(rows)),
        untold,
        ari(truth, HDBSCAN().fit_predict(rows)),
    ]


def generated_scores(kind):
    """Means over ten samples that the design was not chosen on. Noise rows are not scored."""
    import numpy as np
    from genieclust import Genie
    from shapes import generated
    from sklearn.cluster import HDBSCAN
    from sklearn.metrics import adjusted_rand_score as ari

    from paratope import AiNet

    warnings.simplefilter("ignore")
    scores = []
    for seed in range(100, 110):
        rows, truth = generated(kind, seed)
        count = int(truth.max()) + 1
        found = [
            AiNet(count, random_state=seed).fit_predict(rows),
            on_random_cells(rows, count, seed),
            Genie(count).fit_predict(rows),
            AiNet(random_state=seed).fit_predict(rows),
            HDBSCAN().fit_predict(rows),
        ]
        scores.append([ari(truth[truth >= 0], labels[truth >= 0]) for labels in found])
    return np.mean(scores, axis=0).tolist()


def without_network():
    """Gives `AiNet` random rows as its cells, in place of cloning and suppression."""
    return patch("paratope.cluster.ainet.grow_network", lambda antigens, most, *_: antigens[:most])


def on_random_cells(rows, count, seed):
    from paratope import AiNet

    with without_network():
        return AiNet(count, random_state=seed).fit_predict(rows)


def kinds():
    from shapes import KINDS

    return list(KINDS)


def time_all_glyphs(is_ours):
    bitmaps, _ = glyphs(3755)
    if is_ours:
        from paratope import RaIsis

        return best_time(lambda: RaIsis().fit(bitmaps))
    from scipy.cluster.hierarchy import ward

    return best_time(lambda: ward(bitmaps.reshape(len(bitmaps), -1).astype(float)), 2)


def time_printed(is_ours, shapespace):
    sys.path.append(str(ROOT / "tests"))
    from reference.isis import printed_isis

    from paratope import Isis

    warnings.simplefilter("ignore")
    bitmaps, _ = glyphs(33)
    threshold = {"identity": 40, "convolution": 200, "fourier": 700}[shapespace]
    model = Isis(method="printed", shapespace=shapespace, threshold=threshold)
    if is_ours:
        return best_time(lambda: model.fit(bitmaps), 5)
    return best_time(lambda: printed_isis(bitmaps, shapespace, threshold, model, 0), 1)


def time_network(is_ours, count):
    from sklearn.datasets import make_blobs
    from sklearn.preprocessing import minmax_scale

    rows = minmax_scale(make_blobs(count, 8, centers=6, random_state=0)[0])
    if is_ours:
        from paratope import AiNet

        return best_time(lambda: AiNet().fit(rows))
    from aisp.ina import AiNet

    AiNet(seed=0).fit(rows[:50], verbose=False)
    return best_time(lambda: AiNet(seed=0).fit(rows, verbose=False), 1)


def quality_tables():
    def cells(scores):
        return ["" if score is None else f"{score:.3f}" for score in scores]

    jobs = [(33, name) for name in ("identity", "convolution", "fourier", "strokes")]
    jobs += [(500, "identity"), (500, "strokes")]
    paper = [
        [3 * count, name, *cells(isolated(experiment, count, name).value)] for count, name in jobs
    ]

    names = sorted(path.stem for path in SHAPES.glob("*.csv") if path.stem != "baselines")
    shapes = {name: isolated(shape_scores, name).value for name in names}
    generated = {kind: isolated(generated_scores, kind).value for kind in isolated(kinds).value}
    for scores in (shapes, generated):
        scores["**mean**"] = list(map(mean, zip(*scores.values(), strict=True)))
    methods = ["`AiNet(k)`", "random rows as cells", "Genie, given k", "`AiNet()`", "HDBSCAN"]
    columns = ["printed, best level", "seeded, best level", "`labels_`", "Ward", "map"]
    return [
        table(["patterns", "shapespace", *columns], paper),
        table(["set", *methods], [[name, *cells(s)] for name, s in shapes.items()]),
        table(["generated", *methods], [[name, *cells(s)] for name, s in generated.items()]),
    ]


def speed_tables():
    timed = [("`RaIsis`, 11,265 glyphs", "SciPy's Ward on pixels", time_all_glyphs)]
    for name in ("identity", "convolution", "fourier"):
        timed.append((f"printed `Isis`, {name}", "its plain NumPy twin", time_printed, name))
    timed.append(("`AiNet`, 10,000 rows", "aisp's `AiNet`", time_network, 10_000))
    speed = []
    for job, peer_name, timer, *arguments in timed:
        ours, peer = (isolated(timer, is_ours, *arguments) for is_ours in (True, False))
        speed.append([job, cost(ours), peer_name, cost(peer), ratio(peer.value, ours.value)])
    for count in (100_000, 1_000_000):
        speed.append(
            [f"`AiNet`, {count:,} rows", cost(isolated(time_network, True, count)), "", "", ""]
        )

    return [table(["fit", "paratope", "peer", "its cost", "ratio"], speed)]


def tables(_):
    return [*quality_tables(), *speed_tables()]
