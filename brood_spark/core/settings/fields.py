"""How a setting is declared."""

from dataclasses import field
from typing import Any

Names = tuple[str, ...]
Label = str | bool | int | float


def setting(default: Any, description: str, **bounds: float) -> Any:
    metadata = {"description": description, **bounds}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)
