"""The docs' examples run, and what they name exists."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer
import yaml
from markdown_it import MarkdownIt
from pydantic import BaseModel

import skilljudge
from docs import write_commands
from skilljudge.cli.app import build_app
from skilljudge.core.config import Config
from tests.support.environment import REPO

PAGES = [REPO / "README.md", *sorted((REPO / "docs").rglob("*.md"))]


def blocks(language, pages=PAGES):
    return [
        pytest.param(token.content, id=f"{page.relative_to(REPO)}:{token.map[0] + 1}")
        for page in pages
        for token in MarkdownIt().parse(page.read_text(encoding="utf-8"))
        if token.type == "fence" and token.info == language
    ]


@pytest.fixture
def example_suite():
    for name in ("skills", "scenarios", "transcripts", "baselines", "examples"):
        shutil.copytree(REPO / name, name)


@pytest.mark.parametrize("script", [block for block in blocks("sh") if "skilljudge " in block.values[0]])
def test_command_lines_parse(script):
    program = typer.main.get_command(build_app())
    for line in re.findall(r"\bskilljudge ([a-z].*)", script.replace("\\\n", " ")):
        name, *arguments = shlex.split(re.split(r" [>|&]", line)[0], comments=True)
        program.commands[name].make_context(name, arguments)


@pytest.mark.parametrize("text", blocks("toml"))
def test_config_examples_are_valid(text):
    Config.model_validate(tomllib.loads(text))


@pytest.mark.parametrize("text", [*blocks("json"), *blocks("yaml")])
def test_data_examples_parse_and_scenarios_load_without_a_warning(text, caplog):
    data = json.loads(text) if text.startswith("{") else yaml.safe_load(text)
    assert isinstance(data, dict | list)
    if isinstance(data, dict) and data.keys() & {"query", "scenarios", "prompt"}:
        Path("example.yaml").write_text(text)
        assert skilljudge.list_scenarios(scenarios="example.yaml") and not caplog.text


@pytest.mark.parametrize("code", blocks("python", [REPO / "docs/reference/python-api.md"]))
@pytest.mark.slow
def test_the_python_example_runs(code, example_suite):
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("shown", blocks("console"))
def test_the_output_that_is_shown_is_real(shown, cli, example_suite, monkeypatch):
    for step in re.split(r"^\$ ", shown, flags=re.M)[1:]:
        command, _, output = step.partition("\n")
        program, *arguments = shlex.split(command)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        printed = cli(*arguments).stdout
        assert output and [part for part in output.split("...\n") if part not in printed] == [], printed


@pytest.mark.slow
def test_the_command_reference_is_current():
    assert write_commands.PAGE.read_text(encoding="utf-8") == write_commands.page(), "run `make docs`"


def test_every_config_key_is_documented():
    def keys(table):
        for name, field in table.model_fields.items():
            yield field.alias or name
            for inner in (field.annotation, *getattr(field.annotation, "__args__", ())):
                if isinstance(inner, type) and issubclass(inner, BaseModel):
                    yield from keys(inner)

    page = (REPO / "docs/reference/configuration.md").read_text(encoding="utf-8")
    assert [key for key in keys(Config) if not re.search(rf"`\[?{key}\b", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPO)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings], anchor


def test_the_files_that_the_architecture_names_exist():
    text = (REPO / "docs" / "architecture.md").read_text(encoding="utf-8")
    names = re.findall(r"`([a-z]+/[a-z_/]*(?:\.py)?)`", text)
    assert names and [n for n in names if not (REPO / "src/skilljudge" / n).exists() and not (REPO / n).exists()] == []
