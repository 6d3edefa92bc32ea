"""Python packages: which ones code uses, and installing them as wheels, which runs none of their code."""

import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from skilljudge.checks.code.packages import Registry, Wanted, cached_folder
from skilljudge.checks.code.programs import last_words, run_trusted
from skilljudge.checks.code.report import Missing, broken
from skilljudge.core.config import Config
from skilljudge.sandbox.redact import redact

# The common packages that go by another name than their module.
_DISTRIBUTIONS = {
    "PIL": "pillow",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "dateutil": "python-dateutil",
    "docx": "python-docx",
    "dotenv": "python-dotenv",
    "fitz": "pymupdf",
    "jwt": "pyjwt",
    "pptx": "python-pptx",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}
_IMPORT = re.compile(
    r"^[ \t]*(?:from ([A-Za-z_]\w*)[\w.]* import\b"
    r"|import ((?:[\w.]+(?: as \w+)?, ?)*[\w.]+(?: as \w+)?)[ \t]*(?:$|[#;]))",
    re.M,
)
_REQUIREMENT = re.compile(r"([A-Za-z][\w.-]*)(?:\[[\w,-]*\])?((?:[=<>~!]=?[\d.*]+,?)*)")


def modules_of(code: str) -> set[str]:
    """The top-level modules that the code imports, but for the standard ones."""
    listed = [part for first, several in _IMPORT.findall(code) for part in (first or several).split(",")]
    return {part.split()[0].partition(".")[0] for part in listed} - sys.stdlib_module_names


def distribution_of(module: str) -> str:
    return _DISTRIBUTIONS.get(module, module)


def used_in(path: str, language: str | None, text: str) -> Wanted:
    if language == "python":
        return dict.fromkeys(map(distribution_of, modules_of(text)), "")
    words = text.split("\n") if re.search(r"requirements[^/]*\.txt$", path) else []
    if language == "shell":
        lines = re.findall(r"\b(?:pip3? install|uv add) ([^\n#;&|]*)", text)
        words = [word for line in lines for word in re.sub(r"-[re] \S+", "", line).split()]
    requirements = (_REQUIREMENT.fullmatch(word.strip(" \"'")) for word in words)
    return {found[1]: found[2] for found in requirements if found}


PYPI = Registry(("pytest", "pytest-asyncio", "pytest-mock"), used_in)


def install(wanted: Wanted, python: Path, version: str, config: Config) -> Path:
    """A folder to put on the interpreter's path."""

    def fill(folder: Path) -> None:
        specs = [name + (f"=={pin}" if pin[:1].isdigit() else pin) for name, pin in wanted.items()]
        argv: list[str | Path] = [*_installer(python), "--quiet", "--only-binary", ":all:", "--target", folder / "lib"]
        done = run_trusted([*argv, *specs], folder, config.machine.timeout)
        if done.exit_code:
            raise broken(f"pip could not install {', '.join(wanted)}: {redact(last_words(done, 2))}")

    return cached_folder("pypi", (wanted, version), fill) / "lib"


def _installer(python: Path) -> list[str | Path]:
    options = ["--python", str(python), "--disable-pip-version-check", "install"]
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", *options]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", python]
    if pip := shutil.which("pip3"):
        return [pip, *options]
    raise Missing("pip", f"{sys.executable} -m ensurepip")
