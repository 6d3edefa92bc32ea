"""TOML."""

import re
import tomllib
from pathlib import Path
from typing import Any

from skilljudge.core.errors import InputError


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r" \(at line (\d+), column \d+\)", str(error))
        cause = str(error).replace(place[0], "") if place else str(error)
        raise InputError(f"not valid TOML: {cause}", path, int(place[1]) if place else None) from None
    except RecursionError:
        raise InputError("nested too deeply", path) from None
