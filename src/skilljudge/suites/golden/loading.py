"""Finding a Python or Skillware subject, and fitting an input to it. This runs in the child process."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from skilljudge.core.errors import suggest

# Given an input and a list for notes, it returns the call alone, which is then timed.
Prepare = Callable[[Any, list[str]], Callable[[], Any]]


class Unusable(Exception):
    """The subject is not there, or cannot take this input. The text follows the subject's name."""


def _load_function(module_name: str, name: str) -> Prepare:
    sys.path.insert(0, str(Path.cwd()))
    if module_name.endswith(".py"):
        if not (file := Path(module_name)).is_file():
            raise Unusable(f"was not found: there is no file {file}")
        sys.path.insert(0, str(file.parent.absolute()))
        module_name = file.stem
    try:
        found: Any = import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise Unusable(f'needs the module "{error.name}". Install it for {sys.executable}') from None
        raise Unusable(f'was not found: no module "{error.name}" is in the current folder or installed') from None
    for part in name.split("."):
        if not hasattr(found, part):
            names = [key for key, value in inspect.getmembers(found, callable) if not key.startswith("_")]
            place = getattr(found, "__file__", None) or getattr(found, "__name__", module_name)
            raise Unusable(f'was not found: {place} has no "{part}". {suggest(part, names)}')
        found = getattr(found, part)
    if not callable(found):
        raise Unusable("is not a function")
    return lambda given, _notes: _bound(found, given)


def _bound(function: Callable[..., Any], given: Any) -> Callable[[], Any]:
    try:
        signature = inspect.signature(function)
    except ValueError:  # some built-ins do not tell
        return partial(function, given)
    parameters = list(signature.parameters.values())
    only = parameters[0] if len(parameters) == 1 else None
    if only and only.kind in (only.POSITIONAL_ONLY, only.POSITIONAL_OR_KEYWORD):
        return partial(function, given[only.name] if isinstance(given, dict) and [*given] == [only.name] else given)
    positional, named = ([], given) if isinstance(given, dict) else (given if isinstance(given, list) else [given], {})
    try:
        signature.bind(*positional, **named)
    except TypeError as error:
        raise Unusable(f"cannot take this input: {error}. It takes ({', '.join(signature.parameters)})") from None
    return partial(function, *positional, **named)


def _load_skill(id: str) -> Prepare:
    if not find_spec("skillware"):
        raise Unusable("needs Skillware. Install it with: pip install skillware")
    from skillware.core.base_skill import SkillwareParamValidationError
    from skillware.core.discovery import get_skill_roots
    from skillware.core.loader import SkillLoader

    try:
        skill = SkillLoader.get_skill_class(SkillLoader.load_skill(id))()
    except FileNotFoundError:
        roots = [root.path for root in get_skill_roots()]
        files = ((root, file) for root in roots for depth in ("*", "*/*") for file in root.glob(f"{depth}/skill.py"))
        ids = {file.parent.relative_to(root).as_posix() for root, file in files}
        if id in ids or Path(id, "skill.py").is_file():
            raise  # it is there, and lacks a file of its own
        raise Unusable(f"was not found. {suggest(id, ids)}") from None

    def prepare(given: Any, notes: list[str]) -> Callable[[], Any]:
        if not isinstance(given, dict):
            raise Unusable("cannot take this input: a skill takes an object of parameters")
        try:
            skill.validate_params(given)
        except SkillwareParamValidationError as error:  # called all the same: a case may test how it takes bad input
            notes.append(f"A host that validates would refuse this input. {error}")
        return partial(skill.execute, given)

    return prepare


LOADERS: dict[str, Callable[..., Prepare]] = {"python": _load_function, "skillware": _load_skill}
