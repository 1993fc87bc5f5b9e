"""Rewrite an OBJ file into the subset that trimesh reads correctly.

Given the original, trimesh drops the texture of a material made of quads, counts negative indices
from the end of the file instead of from the face, and misses indented or tab-separated lines.
"""

from __future__ import annotations

import codecs

_INDEXED = (b"v", b"vt", b"vn")  # in the order of a corner's `v/vt/vn`


def simplify_obj(content: bytes) -> bytes:
    """The same mesh with triangles only, positive indices, single spaces and no comments."""
    content = content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\\\n", b" ")
    seen = dict.fromkeys(_INDEXED, 0)
    lines = []
    for line in content.splitlines():
        keyword, *values = line.split(b" #")[0].split() or [b"#"]
        if keyword in seen:
            seen[keyword] += 1
        if keyword == b"f":
            corners = [_absolute(value, seen) if b"-" in value else value for value in values]
            edges = zip(corners[1:], corners[2:])
            lines += [b"f %s %s %s" % (corners[0], *edge) for edge in edges]
        elif not keyword.startswith(b"#"):
            lines.append(b" ".join([keyword, *values]))
    return b"\n".join(lines)


def _absolute(corner: bytes, seen: dict[bytes, int]) -> bytes:
    return b"/".join(
        b"%d" % (seen[kind] + 1 + int(index)) if index.startswith(b"-") else index
        for kind, index in zip(_INDEXED, corner.split(b"/"))
    )
