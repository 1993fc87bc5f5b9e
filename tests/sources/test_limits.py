"""Data past a limit is refused from its headers, by a process that could not hold it."""

import gzip
import json
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
from frames import save

CAPPED = """
import json, resource, sys
import interp_jax
from interp_jax.experiment import checks

with open("/proc/self/statm") as file:
    cap = int(file.read().split()[0]) * resource.getpagesize() + 800 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
messages = {}
for path in sys.argv[1:]:
    try:
        messages[path] = repr(interp_jax.load_data(path, image_size=1024))
    except interp_jax.InputError as error:
        messages[path] = str(error)
print(json.dumps(messages))
"""
EXPECTED = {
    "large": "10000 x 10000 pixels; the limit is 80 megapixels",
    "huge": "the limit is 80 megapixels",
    "many-idx3-ubyte.gz": "limit of 1,000,000 images",
    "big-idx3-ubyte.gz": "the limit is 8 GiB",
    "many.npy": "limit of 1,000,000 images",
    "packed.npz": "the limit is 8 GiB",
    "long.csv": "the limit is 8 GiB: lower data.image_size",
    "packed.csv.gz": "limit of 512 MiB",
    "allowed.csv": "not enough memory",
}


def claim_size(png, side):
    content = png.read_bytes()
    chunk = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    png.write_bytes(content[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + content[33:])


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the memory cap needs Linux")
    root = tmp_path_factory.mktemp("limits")
    claim_size(save(root / "large/1.png"), 10_000)
    claim_size(save(root / "huge/1.png"), 60_000)
    for name, shape in [("many", (10**9, 28, 28)), ("big", (10**4, 1000, 1000))]:
        (root / f"{name}-idx3-ubyte.gz").write_bytes(
            gzip.compress(struct.pack(">4I", 0x803, *shape))
        )
    np.lib.format.open_memmap(root / "many.npy", "w+", np.uint8, (10**6 + 1, 5, 5))
    with zipfile.ZipFile(root / "packed.npz", "w") as archive:
        archive.writestr("x.npy", b"")
        archive.getinfo("x.npy").file_size = 9 * 2**30
    save(root / "1.png", size=(1024, 1024))
    for name, rows in [("long.csv", 3000), ("allowed.csv", 1000)]:
        (root / name).write_text("".join(f"1.png,{t}\n" for t in range(rows)))
    (root / "packed.csv.gz").write_bytes(gzip.compress(b"1.png,1\n" * 2**20) * 250)
    command = [sys.executable, "-c", CAPPED, *(str(root / name) for name in EXPECTED)]
    printed = subprocess.run(command, capture_output=True, text=True)
    assert (printed.returncode, printed.stderr) == (0, "")
    return dict(zip(EXPECTED, json.loads(printed.stdout).values(), strict=True))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_limit_is_refused_under_a_memory_cap(messages, name):
    assert EXPECTED[name] in messages[name]
