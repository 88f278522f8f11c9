"""The experiment of the Ra/Isis paper: 33 characters in three fonts, in each shapespace.

It prints how well each method finds the characters, and draws the hierarchy (raGraph).
"""

import argparse
import warnings
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont
from sklearn.metrics import adjusted_rand_score

from paratope import ParatopeWarning, RaIsis, plot_hierarchy, read_images

FONTS = ["DejaVuSans", "DejaVuSansMono", "DejaVuSerif"]
CHARACTERS = "ABCDEFGHJKLMNPRSTUVWXYZ23456789&@"
METHODS = {
    "printed": {"method": "printed"},
    "printed, aiNet's selection": {"method": "printed", "levels": [{"kept_clones": "best"}] * 4},
    "seeded": {},
}


def rendered():
    """Bitmaps of 16 by 16, as in the paper, in fonts that Matplotlib brings."""
    bitmaps = []
    for name in FONTS:
        font = ImageFont.truetype(f"{matplotlib.get_data_path()}/fonts/ttf/{name}.ttf", 16)
        for character in CHARACTERS:
            image = Image.new("1", (16, 16))
            ImageDraw.Draw(image).text((8, 8), character, 1, font, anchor="mm")
            bitmaps.append(np.array(image))
    return np.array(bitmaps), list(CHARACTERS) * len(FONTS)


def best_level(model, truth):
    levels = range(1, model.n_levels_ + 1)
    return max(adjusted_rand_score(truth, model.labels_at(level)) for level in levels)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="?", help="a folder of images named CHARACTER-FONT.png")
    parser.add_argument("--seeds", type=int, default=3, help="runs of the printed method")
    parser.add_argument("-o", "--output", default="ra_isis.png", help="the picture")
    options = parser.parse_args()
    if options.images:
        bitmaps, names = read_images(options.images, size=(16, 16))
        truth = [Path(name).stem.split("-")[0] for name in names]
    else:
        bitmaps, truth = rendered()

    warnings.simplefilter("ignore", ParatopeWarning)  # unmatched antigens lower the score
    print(f"Adjusted Rand index of the best level, for {len(bitmaps)} patterns")
    print(f"{'shapespace':12}", *(f"{name:>27}" for name in METHODS))
    for space in ("identity", "convolution", "fourier"):
        scores = []
        for name, settings in METHODS.items():
            seeds = range(1 if name == "seeded" else options.seeds)
            models = (
                RaIsis(shapespace=space, preprocess="upper_left", random_state=seed, **settings)
                for seed in seeds
            )
            scores.append(np.mean([best_level(model.fit(bitmaps), truth) for model in models]))
        print(f"{space:12}", *(f"{score:27.3f}" for score in scores))
    model = RaIsis().fit(bitmaps)
    print(f"{'strokes':12} {best_level(model, truth):83.3f}")

    figure = Figure(figsize=(12, 12), layout="constrained")
    plot_hierarchy(model, bitmaps, figure.subplots())
    figure.savefig(options.output)
    print(f"The hierarchy in the strokes shapespace is in {options.output}")


if __name__ == "__main__":
    main()
