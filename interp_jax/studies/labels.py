"""Names that tell apart the studies or models that share one."""

from collections.abc import Sequence
from typing import Any

Settings = dict[str, Any]


def differences(
    own: Settings, namesakes: Sequence[Settings], prefixes: tuple[str, ...] = ("",)
) -> list[str]:
    """Each "key=value" under `prefixes` that most namesakes do not share. Any may lack a key."""
    keys = sorted({key for other in namesakes for key in other if key.startswith(prefixes)})
    sharing = {key: sum(other.get(key) == own.get(key) for other in namesakes) for key in keys}
    return [f"{key}={own.get(key, 'unset')}" for key in keys if 2 * sharing[key] <= len(namesakes)]


def with_details(name: str, details: Sequence[str]) -> str:
    return f"{name} ({', '.join(details)})" if details else name
