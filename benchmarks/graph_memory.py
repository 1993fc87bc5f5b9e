"""The peak memory of a whole job on a large graph, at the paper's batch size and D = 512.

python benchmarks/graph_memory.py [--data FOLDER_OF_CIT_HEPPH] [--nodes 6600]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from interp_jax.data.readers import citation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of SNAP's files (default: download)")
    parser.add_argument("--nodes", type=int, default=6600)
    parser.add_argument("--triplets", type=int, default=30)
    flags = parser.parse_args()

    events, _ = citation.dated_citations(flags.data or citation.download())
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/edges.txt", np.column_stack(events[:3]), "%d")
        settings = {
            "data.path": f"{folder}/edges.txt",
            "data.max_nodes": flags.nodes,
            "train.steps": 2,
            "eval.triplets": flags.triplets,
            "eval.interpolators": "slerp",
        }
        command = [sys.executable, "-m", "interp_jax.main", "--config=citation"]
        command += ["--config.data.kind=edges"]
        command += [f"--workdir={folder}/run", *(f"--config.{k}={v}" for k, v in settings.items())]
        subprocess.run(command, check=True)
    print(f"peak: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    main()
