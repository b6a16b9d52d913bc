"""Writes an arena on a large, noisy occupancy map, like one from SLAM.

python -m benchmarks.large_map FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import yaml
from PIL import Image, ImageDraw
from scipy import ndimage


def write_large_map(folder, size=(1700, 1000), resolution=0.03, obstacles=450, regions=30, seed=0):
    """Return the arena file: rooms with doors and clutter, slightly turned, with ragged edges."""
    random, (width, height) = np.random.default_rng(seed), size
    image = Image.new("L", size, 254)
    draw = ImageDraw.Draw(image)
    for x in range(0, width, 280):
        for y in range(0, height, 250):
            draw.line([(x, y + 90), (x, y), (x + 110, y)], 0, 5)
            draw.line([(x + 160, y), (x + 280, y)], 0, 5)
            draw.line([(x, y + 140), (x, y + 250)], 0, 5)
    for centre, half in zip(
        random.uniform(0, size, (obstacles, 2)), random.uniform(2, 12, (obstacles, 2)), strict=True
    ):
        random.choice([draw.rectangle, draw.ellipse])([*(centre - half), *(centre + half)], 0)
    solid = np.asarray(image.rotate(2, fillcolor=0)) == 0
    solid |= ndimage.binary_dilation(solid) & (random.random(solid.shape) < 0.3)
    Image.fromarray(np.where(solid, 0, 254).astype(np.uint8)).save(folder / "large.pgm")
    keys = {
        "resolution": resolution,
        "origin": [0, 0, 0],
        "negate": 0,
        "occupied_thresh": 0.65,
        "free_thresh": 0.2,
    }
    (folder / "large.yaml").write_text(yaml.safe_dump({"image": "large.pgm", **keys}))

    roomy = np.argwhere(ndimage.distance_transform_edt(np.pad(~solid[::-1], 1)) * resolution > 0.8)[:, ::-1]
    start, *centres = (random.choice(roomy, regions + 1) * resolution).tolist()
    places = [{"name": f"r{index}", "circle": [*centre, 0.7]} for index, centre in enumerate(centres)]
    (folder / "arena.yaml").write_text(
        yaml.safe_dump({"map": "large.yaml", "start": start, "regions": places})
    )
    return folder / "arena.yaml"


if __name__ == "__main__":
    print(write_large_map(Path(sys.argv[1])))
