"""Reading time and peak memory at the size of the paper's CO3D experiment.

    python benchmarks/co3d.py PHOTO.jpg

The tree is built in CO3D's layout from links to that one photograph, so the data set is not needed
and the disk is not measured. The run has the config's model and data, but few steps and triplets.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

SEQUENCES, FRAMES = 434, 100
READ = """
import sys, time
from interp_jax.config import load_config, override
from interp_jax.data.readers.registry import read_data
settings = override(load_config("co3d"), {"data.path": sys.argv[1]}).data
start, cpu = time.perf_counter(), time.process_time()
data = read_data(settings, seed=0)
print(f"{data.x.shape}: {time.perf_counter() - start:.2f} s, {time.process_time() - cpu:.2f} CPU s")
"""


def build_tree(root: Path, photo: Path) -> None:
    with Image.open(photo) as image:
        size = image.size[::-1]
    original, records = shutil.copy(photo, root / "photo.jpg"), []
    for sequence in map(str, range(SEQUENCES)):
        (root / "chair" / sequence / "images").mkdir(parents=True)
        for number in range(FRAMES):
            path = f"chair/{sequence}/images/frame{number + 1:06}.jpg"
            os.link(original, root / path)
            image = {"path": path, "size": size}
            records.append({"sequence_name": sequence, "frame_number": number, "image": image})
    (root / "chair/frame_annotations.jgz").write_bytes(gzip.compress(json.dumps(records).encode()))


def measure(name: str, root: Path, *arguments: str) -> None:
    environment = {**os.environ, "XDG_CACHE_HOME": str(root / "cache"), "TQDM_DISABLE": "1"}
    process = subprocess.Popen([sys.executable, *arguments], env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    print(f"{name}: peak resident memory {usage.ru_maxrss * 1024 / 1e9:.2f} GB", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        build_tree(root, Path(sys.argv[1]))
        measure("first read", root, "-c", READ, scratch)
        measure("second read", root, "-c", READ, scratch)
        settings = {"data.path": root, "train.steps": 4, "train.checkpoint_every": 2}
        settings |= {"eval.triplets": 2170, "eval.interpolators": "linear"}
        flags = [f"--config.{key}={value}" for key, value in settings.items()]
        job = ["-m", "interp_jax.main", "--config=co3d", f"--workdir={root / 'run'}"]
        measure("run", root, *job, *flags)


if __name__ == "__main__":
    main()
