"""promptfoo's configs and files of tests. A test's query is each prompt, with the test's `vars` put in."""

import re
from collections.abc import Iterator
from itertools import islice, product
from typing import Any

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import DATA_SUFFIXES, data_suffix, read_document
from skilljudge.core.files.text import read_text
from skilljudge.core.scenario import Scenario
from skilljudge.suites.evals.checks import as_javascript_reads
from skilljudge.suites.evals.draft import Draft, build_cases
from skilljudge.suites.evals.entry import QUERY_KEYS, Entry, plain_key, shown
from skilljudge.suites.evals.evals_json import draft_of
from skilljudge.suites.source import Source

MAX_COMBINATIONS = 1000  # of the lists among one test's vars

_FILE = "file://"
_CONFIG_KEYS = {"providers", "targets", "defaultTest"}
_TEXT_SUFFIXES = (".txt", ".md", ".j2")
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_OTHER_SYNTAX = re.compile(r"\{\{|\{%")
_CELL = re.compile(
    r"((?:not-)?(?:i?contains(?:-\w+)?|regex|equals|starts-with|is-\w+|llm-rubric|grade|similar|javascript|python|fn"
    r"|factuality|cost|latency|levenshtein|skill-used|model-graded-\w+))(?:\(([\d.]+)\))?(?::(.*))?",
    re.DOTALL,
)


def recognises(source: Source) -> bool:
    data = source.document.data
    if isinstance(data, dict) and data.keys() >= {"prompts", "tests"} and data.keys() & _CONFIG_KEYS:
        return True
    tests = data.get("tests") if isinstance(data, dict) else data
    return isinstance(tests, list) and any(map(_is_test, tests))


def _is_test(test: Any) -> bool:
    if not isinstance(test, dict):
        return False
    has_vars = isinstance(test.get("vars"), dict) and test.keys().isdisjoint(QUERY_KEYS)
    return has_vars or any(key.startswith("__expected") for key in test)


def read(source: Source) -> list[Scenario]:
    document = source.document
    top = Entry(document, document.data if isinstance(document.data, dict) else {})
    listed = top.items("tests") if top.data else [((index,), row) for index, row in enumerate(document.rows)]
    tests = [test for keys, item in listed for test in _tests(top, keys, item, source)]
    prompts = [prompt for _, item in top.items("prompts") for prompt in _prompts(item, source)]
    default = top.take("default_test") or {}
    if isinstance(default, str):
        default = read_document(source.parts_matching(default.removeprefix(_FILE))[0]).data
    shared = top.apart((top.key("default_test"),), default).data
    drafts = [draft for test in tests for draft in _drafts(_with_default(test, dict(shared)), prompts, top, source)]
    if not drafts:
        raise top.error("it has no tests", "tests")
    return build_cases(drafts, source)


def _tests(top: Entry, keys: tuple[str | int, ...], item: Any, source: Source) -> Iterator[Entry]:
    if not isinstance(item, str):
        yield top.apart(keys, item)
        return
    for file in source.parts_matching(item.removeprefix(_FILE)):
        if data_suffix(file) not in DATA_SUFFIXES:
            raise top.error(f"tests that {shown(item)} generates cannot be read. Save them as YAML or CSV", *keys)
        document = read_document(file)
        yield from (Entry(document, {}).apart((index,), row) for index, row in enumerate(document.rows))


def _prompts(item: Any, source: Source) -> list[str]:
    text = item.get("raw") or item.get("id") if isinstance(item, dict) else item
    if not isinstance(text, str):
        raise InputError(f"the prompt {shown(item)} should be text, or name a text file", source.path)
    if not text.startswith(_FILE) and not re.fullmatch(r"\S+\.(txt|md|j2)", text):
        return [text]
    prompts: list[str] = []
    for file in source.parts_matching(text.removeprefix(_FILE).partition(":")[0]):
        if file.suffix not in _TEXT_SUFFIXES:
            raise InputError(f"the prompt {shown(text)} is a chat or a program. Only text can be sent", source.path)
        content = read_text(file)
        prompts += re.split(r"(?m)^---$", content) if file.suffix == ".txt" else [content]
    return [prompt.strip() for prompt in prompts if prompt.strip()]


def _with_default(test: Entry, default: dict[str, Any]) -> Entry:
    """Assertions add to those of `defaultTest`, and vars replace its own one by one."""
    own = dict(test.data) if test.has("vars", "assert") else _from_row(test)
    merged = default | own
    for key in ("vars", "options"):
        merged[key] = {**test.apart((key,), default.get(key) or {}).data, **test.apart((key,), own.get(key) or {}).data}
    merged["assert"] = [item for part in (default, own) for _, item in Entry(test.document, part).items("assert")]
    return Entry(test.document, merged, test.at)


def _from_row(row: Entry) -> dict[str, Any]:
    """In a row, each column is a var, unless its name starts with `__`."""
    test: dict[str, Any] = {"vars": {}, "assert": []}
    for column, cell in row.data.items():
        if not column.startswith("__"):
            test["vars"][column] = cell
        elif not column.startswith("__expected"):
            test[column.lstrip("_")] = cell
        elif typed := _CELL.fullmatch(str(cell)):
            kind = {"grade": "llm-rubric"}.get(typed[1], typed[1])
            test["assert"].append({"type": kind, "threshold": typed[2], "value": (typed[3] or "").strip()})
        elif cell:
            test["assert"].append({"type": "equals", "value": cell})
    return test


def _drafts(test: Entry, prompts: list[str], top: Entry, source: Source) -> Iterator[Draft]:
    choices = [value if isinstance(value, list) else [value] for value in test.data["vars"].values()]
    combinations = list(islice(product(*choices), MAX_COMBINATIONS + 1))
    if not 0 < len(combinations) <= MAX_COMBINATIONS:
        raise test.error(f"the lists among its vars should make from 1 to {MAX_COMBINATIONS} tests", "vars")
    for combination, prompt in product(combinations, prompts or [""]):
        case = Entry(test.document, test.data, test.at)
        case.take("vars")
        variables = case.below(("vars",), dict(zip(test.data["vars"], combination, strict=True)))
        query = _filled(prompt or _prompt_among(variables), variables, source)
        transform = case.peek("options").get("transform")
        checks = [check for item in case.peek("assert") for check in _checks(item, variables, transform, source)]
        named = {"name": case.take("description")} if isinstance(case.peek("description"), str) else {}
        case.rewrite({**named, **case.data, "assert": checks} | {"query" if case.has("prompt") else "prompt": query})
        yield draft_of(case, top, source)


def _prompt_among(variables: Entry) -> str:
    """A file of tests has no prompts of its own."""
    names = [name for name in (*QUERY_KEYS, "request", "message") if variables.peek(name)]
    if not names and len(variables.data) != 1:
        raise variables.error('no prompt goes with these vars. Name the config that has "prompts", or add "prompt"')
    return f"{{{{{names[0] if names else plain_key(next(iter(variables.data)))}}}}}"


def _filled(template: str, variables: Entry, source: Source) -> str:
    def value(found: re.Match[str]) -> str:
        if not variables.has(plain_key(found[1])):
            raise variables.error(f'the var "{found[1]}" is missing')
        return _loaded(variables.text(plain_key(found[1])) or "", source)

    if _OTHER_SYNTAX.search(_VARIABLE.sub("", template)):
        raise variables.error(f"the template {shown(template)} uses more than {{{{name}}}}, which is all that is read")
    return _VARIABLE.sub(value, template)


def _loaded(text: str, source: Source) -> str:
    if not text.startswith(_FILE):
        return text
    file = source.parts_matching(text.removeprefix(_FILE))[0]
    if file.suffix in (".js", ".cjs", ".mjs", ".ts", ".py"):
        raise InputError(f"{shown(text)} is a program, which is not run", source.path)
    return read_text(file).strip()


def _checks(item: Any, variables: Entry, transform: Any, source: Source) -> list[Any]:
    """An assertion as other tools write it. One that cannot be made so is left for its reader to name."""
    if not isinstance(item, dict):
        return [item]
    kind, value = str(item.get("type")), item.get("value")
    if kind == "assert-set" and item.keys() <= {"type", "assert"} and isinstance(item.get("assert"), list):
        return [check for inner in item["assert"] for check in _checks(inner, variables, transform, source)]
    check = {"transform": transform, **item} if transform else dict(item)
    try:
        if isinstance(value, list):
            check["value"] = [_filled(part, variables, source) if isinstance(part, str) else part for part in value]
        elif isinstance(value, str):
            check["value"] = _operand(kind, _filled(_loaded(value, source), variables, source))
    except InputError:
        return [{"type": f"{kind} with a computed value", "value": value}]
    return [check]


def _operand(kind: str, text: str) -> str | list[str]:
    if kind.endswith(("-any", "-all")):
        return [part.strip() for part in text.split(",")]
    return as_javascript_reads(text) if kind.endswith("regex") else text
