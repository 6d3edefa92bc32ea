"""Running the program in a fork of a process that has done its imports, which are most of a short command's cost."""

import importlib
import os
import pkgutil
import re
import runpy
import sys
import tempfile

_LIBRARIES = """anyio._backends._asyncio genai_prices.data httpcore2 jinja2.sandbox jsonschema mcp.server.lowlevel
    openai.resources.chat tqdm tree_sitter tree_sitter_bash typer._adapters uvicorn""".split()  # noqa: SIM905
_SELDOM_USED = re.compile(r"__main__|pytest_plugin|\.local\b|anthropic|\bray\b|cluster")


def modules_to_import_ahead():
    package = importlib.import_module("skilljudge")
    found = pkgutil.walk_packages(package.__path__, "skilljudge.", onerror=lambda _: None)
    return _LIBRARIES + [module.name for module in found if not _SELDOM_USED.search(module.name)]


def start_afresh(variables, streams):
    """Give this fork its own environment, and three files as its standard streams."""
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    for number, (file, mode) in enumerate(zip(streams, "rww", strict=True)):
        with file.open(mode) as stream:
            os.dup2(stream.fileno(), number)
    sys.stdin = os.fdopen(0, encoding="utf-8", closefd=False)


def run_skilljudge(arguments):
    sys.argv = ["skilljudge", *arguments]
    runpy.run_module("skilljudge", run_name="__main__")
