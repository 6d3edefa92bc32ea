"""Calling a golden subject from a test."""

import asyncio
from pathlib import Path
from textwrap import dedent

from skilljudge.suites.golden.case import Settings
from skilljudge.suites.golden.subject import Conditions, Subject


def call(name, given=None, settings=None, timeout=60, **conditions):
    settings = Settings.model_validate(settings or {})
    return asyncio.run(Subject.parse(name).call(given, settings, Conditions(timeout, **conditions)))


def function(source):
    """Writes a module with a function `f`, and returns its name as a subject."""
    Path("mine.py").write_text(dedent(source))
    return "python:mine:f"
