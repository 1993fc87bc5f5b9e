"""Pack rendered chairs or CO3D as a tensorflow-datasets data set, without TensorFlow.

    python -m data_prep.tfds_builders rendered_chairs --output=tfds/ [--config.data.path=chairs.npz]
    python -m data_prep.tfds_builders co3d --output=tfds/ --config.data.path=co3d/

Unlike the renderer, this runs in the project's own environment, with the `tfds` extra.
"""

from __future__ import annotations

import argparse
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from interp_jax.config import load_config, override
from interp_jax.data.readers.images import as_picture
from interp_jax.data.readers.registry import read_data
from interp_jax.data.sequences import Sequences
from interp_jax.errors import InputError, optional_import
from interp_jax.experiment import cli
from interp_jax.experiment.checks import check

with cli.one_line_errors():
    tfds = optional_import("tensorflow_datasets", extra="tfds")


class _OfflineInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """A new builder would look for its name in Google Cloud Storage."""


class SequencesBuilder(tfds.core.GeneratorBasedBuilder, skip_registration=True):
    """One example an image. All are under "train": a run draws the split from its own seed."""

    VERSION = tfds.core.Version("1.0.0")
    CONFIG_FILE: str

    def __init__(self, data: Sequences, data_dir: Path) -> None:
        self._data = data
        super().__init__(data_dir=data_dir, file_format="array_record")

    def _info(self) -> Any:
        data = self._data
        features = {
            "image": tfds.features.Image(shape=data.x.shape[1:], encoding_format="png"),
            # Any other encoding rounds to float32, too coarse for a timestamp.
            "t": tfds.features.Tensor(shape=(), dtype=np.float64, encoding="bytes"),
            "group": tfds.features.Text(),
        }
        return _OfflineInfo(
            builder=self,
            description=data.source,
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(
                source=data.source, period=data.period, stand_in=data.stand_in
            ),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {"train": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, Any]]]:
        data = self._data
        for index in range(len(data)):
            png = io.BytesIO()
            as_picture(data.x[index]).save(png, "png")
            png.seek(0)
            yield index, {"image": png, "t": data.t[index], "group": str(data.group[index])}


class RenderedChairs(SequencesBuilder):
    """The renderer's output or, with no `data.path`, the bundled stand-in chairs."""

    CONFIG_FILE = "shapenet"


class Co3d(SequencesBuilder):
    """The sequences and frames that configs/co3d.py selects."""

    CONFIG_FILE = "co3d"


BUILDERS = {"rendered_chairs": RenderedChairs, "co3d": Co3d}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("name", choices=BUILDERS)
    parser.add_argument("--output", type=Path, required=True, help="the TFDS data directory")
    flags, rest = parser.parse_known_args(argv)
    with cli.one_line_errors():
        kind = BUILDERS[flags.name]
        config = override(load_config(kind.CONFIG_FILE), cli.config_overrides(rest))
        check(config)
        # TFDS would keep the old data and report success.
        if (folder := flags.output / flags.name / str(kind.VERSION)).exists():
            raise InputError(f"{folder} exists; remove it, or choose another --output")
        builder = kind(read_data(config.data, config.seed), flags.output)
        offline = tfds.download.DownloadConfig(try_download_gcs=False)
        builder.download_and_prepare(download_config=offline)
        print(builder.data_dir)


if __name__ == "__main__":
    main()
