"""The printed Isis in plain NumPy, one antigen and one clone at a time."""

import numpy as np
from scipy.signal import convolve2d

SHAPESPACES = {
    "identity": lambda bitmap: bitmap,
    "convolution": lambda bitmap: convolve2d(bitmap, np.ones((3, 3)), "same"),
    "fourier": lambda bitmap: np.rint(abs(np.fft.fft2(bitmap))),
}


def printed_isis(bitmaps, shapespace, threshold, rules, seed, selves=()):
    """The memory antibodies, under the Manhattan distance. `rules` has the parameters of `Isis`."""
    rng, shape = np.random.default_rng(seed), bitmaps.shape[1:]

    def point(bits):
        return SHAPESPACES[shapespace](bits.reshape(shape).astype(float)).ravel()

    def antibody(bits, life):
        return {"bits": bits, "point": point(bits), "life": life}

    def newcomers():
        drawn = rng.integers(0, 2, (rules.n_random, bitmaps[0].size), np.uint8)
        return [antibody(bits, rules.lifetime) for bits in drawn]

    def distances(points, antigen):
        result = abs(points - antigen).sum(axis=1)
        for own in selves:
            result[abs(points - point(own)).sum(axis=1) <= threshold] = np.inf
        return result

    antigens, cells, memory = list(map(point, bitmaps)), newcomers(), {}
    far = [point(np.zeros(shape)), point(np.ones(shape)), *(cell["point"] for cell in cells)]
    largest = max(abs(antigen - other).sum() for antigen in antigens for other in far)
    for _ in range(rules.max_generations):
        clones, points = [], np.array([cell["point"] for cell in cells])
        for antigen in antigens:
            gaps, brood = distances(points, antigen), []
            for index in np.argsort(gaps, kind="stable")[: rules.n_selected]:
                if gaps[index] == np.inf:
                    continue
                cells[index]["life"] = rules.lifetime
                power = rules.steepness * min(gaps[index] / largest, 1)
                for _ in range(max(round(rules.max_clones * np.exp(-power)), 1)):
                    bits = cells[index]["bits"].copy()
                    for place in rng.integers(
                        0, len(bits), round(rules.min_mutations * np.exp(power))
                    ):
                        bits[place] ^= 1
                    clone = antibody(bits, rules.lifetime)
                    gap = abs(clone["point"] - antigen).sum()
                    if rules.kept_clones == "best" or gap < gaps[index]:
                        brood.append((gap, len(brood), clone))
            best = sorted(brood)[: rules.n_selected if rules.kept_clones == "best" else None]
            clones += [clone for *_, clone in sorted(best, key=lambda each: each[1])]

        cells = [cell for cell in cells if cell["life"] > 0] + clones
        for cell in cells:
            cell["life"] -= 1
        before, gone, mixed = np.array([cell["bits"] for cell in cells]), set(), {}
        for index in range(len(cells) - len(clones), len(cells)):
            differences = (before[:index] != before[index]).sum(axis=1)
            for other in np.flatnonzero(differences <= rules.melt_distance):
                if other not in gone and not (other in mixed and differences[other]):
                    gone.add(index)
                    cells[other]["life"] = rules.lifetime - 1
                    if differences[other]:
                        bits = mixed[other] = before[other].copy()
                        bits[bits != before[index]] = rng.integers(0, 2, differences[other])
                    break
        changed = [index for index in sorted(mixed) if (mixed[index] != before[index]).any()]
        cells = [
            cell for index, cell in enumerate(cells) if index not in gone and index not in changed
        ]
        cells += [antibody(mixed[index], rules.lifetime - 1) for index in changed] + newcomers()

        waiting, points = [], np.array([cell["point"] for cell in cells])
        for antigen in antigens:
            gaps = distances(points, antigen)
            if gaps.min() <= threshold:
                memory[tuple(cells[gaps.argmin()]["bits"])] = None
            else:
                waiting.append(antigen)
        if not (antigens := waiting):
            break
    return np.array(list(memory)).reshape(-1, *shape)
