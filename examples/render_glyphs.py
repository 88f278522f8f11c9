"""Write letters in four typefaces as images, for `paratope cluster`. Matplotlib brings the fonts.

python examples/render_glyphs.py glyphs
paratope cluster glyphs --plot glyphs.png
"""

import sys
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

FONTS = ["DejaVuSans", "DejaVuSansMono", "DejaVuSerif", "STIXGeneral"]
LETTERS = "ABCDEFGHJKLMNPRSTUVWXYZ2345678"


def render(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in FONTS:
        font = ImageFont.truetype(f"{matplotlib.get_data_path()}/fonts/ttf/{name}.ttf", 28)
        for letter in LETTERS:
            image = Image.new("L", (32, 32), "white")
            ImageDraw.Draw(image).text((16, 16), letter, "black", font, anchor="mm")
            image.save(folder / f"{letter}-{name}.png")


if __name__ == "__main__":
    render(Path(sys.argv[1] if len(sys.argv) > 1 else "glyphs"))
