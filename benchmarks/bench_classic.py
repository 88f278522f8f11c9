"""`NegativeSelection` and `VDetector` beside aisp, with equally many detectors."""

import warnings

from harness import best_time, cost, isolated, ratio, table

DETECTORS = 1000
BITS, AGREEING_BITS = 64, 48
AXES, RADIUS, SELF_RADIUS = 8, 0.2, 0.05


def items(kind, learnt, scored):
    """Self spans 0.1 to 0.9 in each column, so that both libraries work in the same cube."""
    import numpy as np

    rng = np.random.default_rng(0)
    if kind == "bits":
        return rng.random((learnt, BITS)) < 0.3, rng.random((scored, BITS)) < 0.4
    own = rng.normal(size=(learnt, AXES))
    own = 0.1 + 0.8 * (own - own.min(axis=0)) / np.ptp(own, axis=0)
    return own, np.vstack([rng.permutation(own)[: scored // 2], rng.random((scored, AXES))])[
        :scored
    ]


def time_ours(kind, learnt, scored):
    from paratope import NegativeSelection, VDetector

    warnings.simplefilter("ignore")
    model = {
        "bits": NegativeSelection(n_detectors=DETECTORS, rule="hamming", r=AGREEING_BITS),
        "balls": NegativeSelection(n_detectors=DETECTORS, radius=RADIUS, self_radius=SELF_RADIUS),
        # A coverage that is out of reach makes it keep as many detectors as the peer does.
        "radii": VDetector(coverage=0.999, max_detectors=DETECTORS, self_radius=SELF_RADIUS),
    }[kind]
    own, new = items(kind, learnt, scored)
    seconds = best_time(lambda: model.fit(own).predict(new), 5)
    assert len(model.detectors_) == DETECTORS
    return seconds


def time_peer(kind, learnt, scored):
    import numpy as np
    from aisp.nsa import BNSA, RNSA

    model = {
        "bits": BNSA(N=DETECTORS, aff_thresh=1 - AGREEING_BITS / BITS, seed=0),
        "balls": RNSA(N=DETECTORS, r=RADIUS, r_s=SELF_RADIUS, seed=0),
        "radii": RNSA(N=DETECTORS, r_s=SELF_RADIUS, algorithm="V-detector", seed=0),
    }[kind]
    own, new = items(kind, learnt, scored)
    return best_time(lambda: model.fit(own, np.zeros(len(own), int), verbose=False).predict(new), 2)


def tables(_):
    names = {
        "bits": "`NegativeSelection`, Hamming; `BNSA`",
        "balls": "`NegativeSelection`, vectors; `RNSA`",
        "radii": "`VDetector`; `RNSA` as V-detector",
    }
    rows = []
    for kind, name in names.items():
        for sizes in ((1000, 1000), (10_000, 10_000)):
            ours, peer = (isolated(timer, kind, *sizes) for timer in (time_ours, time_peer))
            rows.append(
                [name, f"{sizes[0]:,}", cost(ours), cost(peer), ratio(peer.value, ours.value)]
            )
    return [table(["detectors", "items learnt, and scored", "paratope", "aisp", "ratio"], rows)]
