"""Paths that may be local or in a bucket, and writing whole files."""

from os import PathLike
from pathlib import Path

from etils import epath

from interp_jax.errors import writing


def locate(folder: str | PathLike[str]) -> epath.Path:
    """Local paths become absolute, as Orbax needs; `gs://` paths are kept."""
    path = epath.Path(folder)
    return path if is_remote(path) else epath.Path(Path(folder).expanduser().resolve())


def is_remote(path: epath.Path) -> bool:
    return "://" in str(path)


def write_whole(path: epath.Path, content: str | bytes) -> None:
    """A crash or a full disk leaves the old file, never half of the new one."""
    partial = path.with_name(f".{path.name}.partial")
    content = content.encode(errors="replace") if isinstance(content, str) else content
    with writing(path):
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
