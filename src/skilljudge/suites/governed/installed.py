"""The bundles that the installed Skillware ships. The package is looked at, and never imported."""

from collections.abc import Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from skilljudge.core.skills.bundle import MANIFEST, Bundle, read_bundle

HOW_TO_INSTALL = "pip install skillware"


@cache
def skillware_version() -> str | None:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("skillware")
    except PackageNotFoundError:
        return None


@cache
def installed_folders() -> Mapping[str, Path]:
    """By name, such as `office/gmail_handler`."""
    spec = find_spec("skillware")
    if spec is None or spec.origin is None:
        return {}
    root = Path(spec.origin).resolve().parents[1] / "skills"
    return {file.parent.relative_to(root).as_posix(): file.parent for file in sorted(root.glob(f"*/*/{MANIFEST}"))}


@cache
def installed_bundle(name: str) -> Bundle | None:
    folder = installed_folders().get(name)
    return read_bundle(folder, skillware_version()) if folder else None
