"""What a case expects, in any tool's form: a sentence, an object around one, or a typed check that makes a rule."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, get_args

from skilljudge.core.errors import InputError, suggest
from skilljudge.core.rules import Rule
from skilljudge.suites.evals.draft import Draft
from skilljudge.suites.evals.entry import Entry, Keys, as_text, plain_key, shown
from skilljudge.suites.evals.spec import AssertionSpec

Values = dict[str, Any]

CLAIM_LISTS = (
    *("expected_behavior", "expected_behaviors", "assertions", "expectations", "assert", "checks", "graders"),
    *("rubric", "rubrics", "criteria", "success_criteria", "pass_criteria", "must", "should", "must_do"),
    *("validation_criteria", "acceptance_criteria"),
)
PROHIBITION_LISTS = (
    *("must_not", "should_not", "must_not_do", "forbidden_behavior", "forbidden_behaviors", "anti_patterns"),
)

_CRITERION_KEYS = ("criterion", "criteria", "rubric")  # beside one of these, a description is only its title
_SENTENCE_KEYS = (
    *("text", "assertion", "expectation", "statement", "description", *_CRITERION_KEYS),
    *("behavior", "outcome", "check", "prompt", "question", "name"),
)
_NARROWING_KEYS = ("transform", "turn", "scope")  # with one, a check is about another text than ours would be
_VALUE_KEYS = ("value", "values", "expected", "substring", "needle", "keywords", "contains")
_PATTERN_KEYS = ("pattern", "regex", "content_pattern")
_FILE_KEYS = ("path", "file", "glob", "filename", "file_path")
_CALL_PATTERN_KEYS = ("pattern", "command", "command_pattern", "path", "path_pattern", "skill_pattern")
_OPERANDS = (*_VALUE_KEYS, *_PATTERN_KEYS, *_FILE_KEYS, "command", "script", "tool", "min", "max")
_STRUCTURED_KEYS = ("skills", "calls", "call", "schema")
_JUDGED = re.compile(r"(llm|model|agent|judge|rubric|semantic|g_eval|factuality|prompt|behavior).*")
_TEXT = re.compile(
    r"(?P<place>output|response|text|string|content|file)?_?(?:must_)?(?P<negated>(?:does_)?not_)?"
    r"(?:(?P<folded>i)?(?:contains?|includes?)(?:_(?P<which>any|all))?|(?P<regex>regex(?:_match)?|match(?:es)?(?:_regex)?)"
    r"|(?P<anchored>equals|exact_match|starts_with))(?:_in_file)?"
)
_CAPS = {
    "cost": "max_cost",
    "token_budget": "max_tokens",
    **dict.fromkeys(("max_tool_calls", "tool_call_count"), "max_calls"),
}
_KINDS = {"bash": "shell", "agent": "subagent", "task": "subagent"}  # so that the check holds for every agent

_KINDS_IN_PATTERNS = {
    **dict.fromkeys(("bash", "powershell", "pwsh", "shell"), "shell"),
    **dict.fromkeys(("create", "create_file", "write", "write_file"), "write"),
    **dict.fromkeys(("view", "read", "read_file"), "read"),
}

# Keys of which each item makes a rule. An item is the operand that its rule lacks.
RULE_KEYS: dict[str, Values] = {
    "expected_script": {"type": "script_run"},
    **{key: {"type": "called"} for key in ("expect_tools", "expected_tools", "required_tools")},
    **{key: {"type": "never_called"} for key in ("reject_tools", "forbidden_tools")},
    "must_contain": {"type": "contains"},
    "must_not_contain": {"type": "lacks"},
    "max_tokens": {"type": "max_tokens"},
    "max_tool_calls": {"type": "max_calls"},
    "output_contains": {"type": "contains", "ignore_case": True},
    "output_not_contains": {"type": "lacks", "ignore_case": True},
}
_GRADER_KEYS: dict[str, Values] = {
    "contains": {"type": "contains", "ignore_case": True},
    "not_contains": {"type": "lacks", "ignore_case": True},
    "contains_cs": {"type": "contains"},
    "not_contains_cs": {"type": "lacks"},
    **{key: {"type": "matches", "pattern": None} for key in ("regex_match", "must_match")},
    **{key: {"type": "lacks", "pattern": None} for key in ("regex_not_match", "must_not_match")},
    "must_exist": {"type": "file_exists"},
    "must_not_exist": {"type": "file_absent"},
    "content_patterns": {"type": "matches"},
    "required_skills": {"type": "skill_loaded"},
    "forbidden_skills": {"type": "skill_not_loaded"},
}
_KEYS_OF_KIND: dict[str, dict[str, Values]] = {
    "skill_invocation": {"required": {"type": "skill_loaded"}, "disallowed": {"type": "skill_not_loaded"}},
    "tool_calls": {"required": {"type": "called"}, "disallowed": {"type": "never_called"}},
    "keyword": {"must_contain": _GRADER_KEYS["contains"], "must_not_contain": _GRADER_KEYS["not_contains"]},
}
_OPERAND_OF = {
    **dict.fromkeys(("called", "never_called"), "tool"),
    **dict.fromkeys(("script_run", "file_exists", "file_absent"), "file"),
    **dict.fromkeys(("skill_loaded", "skill_not_loaded"), "skills"),
}


@cache
def rule_types() -> dict[str, Any]:
    """Each `type` of rule, with its model."""
    models = get_args(get_args(Rule)[0])
    return {name: model for model in models for name in get_args(model.model_fields["type"].annotation)}


def read_rule(entry: Entry, values: dict[str, Any] | None = None) -> Rule:
    """The rule that the entry states, or that it was translated into."""
    values = values or entry.take_all()
    kind = values["type"] = plain_key(str(values.get("type") or ""))
    if kind not in rule_types():
        cause = f'unknown type of check "{kind}"' if kind else 'a check needs a "type"'
        raise entry.error(f"{cause}. {suggest(kind, rule_types())}", "type")
    model = rule_types()[kind]
    for key, value in values.items():
        annotation = model.model_fields[key].annotation if key in model.model_fields else None
        if type(value) is int and annotation == str | None:
            values[key] = str(value)
        elif isinstance(value, str) and annotation == tuple[str, ...]:
            values[key] = [value]
    rule: Rule = entry.validate(model, values)
    return rule


def assertion_options(entry: Entry) -> dict[str, Any]:
    """The keys of an assertion beside its text and id."""
    return {
        "weight": entry.take("weight"),
        **{key: entry.flag(key) for key in ("forbids", "skilled_only")},
        **{key: entry.texts(key) for key in ("pass_examples", "fail_examples")},
    }


def add_claims(draft: Draft, case: Entry, names: tuple[str, ...] = CLAIM_LISTS) -> None:
    """Tools name the list differently, and some files have several. All of them count."""
    for name in names:
        for keys, item in case.items(name):
            add_claim(draft, case, keys, item)
    for name in PROHIBITION_LISTS:
        for keys, item in case.items(name):
            if (text := as_text(item)) is None:
                draft.cannot(f"{keys[0]}: {shown(item)}", f'"{keys[0]}" is supported only as a list of text')
            else:
                draft.assertions.append(AssertionSpec(text=f"Does not do this: {text}", forbids=True))


def add_claim(draft: Draft, case: Entry, keys: Keys, item: Any) -> None:
    if (text := as_text(item)) is not None:
        if all(text != known.text for known in draft.assertions):
            draft.assertions.append(AssertionSpec(text=text))
    elif isinstance(item, list):
        for index, inner in enumerate(item):
            add_claim(draft, case, (*keys, index), inner)
    else:
        _add_object(draft, case.below(keys, item))


def tool_named(name: str | None) -> str | None:
    return _KINDS.get(name.lower(), name) if name else None


def as_javascript_reads(pattern: str, flags: str = "") -> str:
    """Our ^ and $ match at every line, and those of JavaScript and Go only with the flag m."""
    has_anchor = re.search(r"(?<![\[\\])[$^]", pattern) is not None
    scoped = "s" * ("s" in flags) + "-m" * (has_anchor and "m" not in flags)
    return f"(?{scoped}:{pattern})" if scoped else pattern


def _add_object(draft: Draft, entry: Entry) -> None:
    if all(plain_key(key) in CLAIM_LISTS + PROHIBITION_LISTS for key in entry.data):
        add_claims(draft, entry)  # `{must: [...], must_not: [...]}`
        return
    if len(entry.data) == 1 and _translator(only := plain_key(next(iter(entry.data)))) not in (None, _keyed):
        entry.rewrite({"type": only, "value": entry.peek(only)})  # `- contains: text`
    type_key = "type" if entry.peek("type") else "kind"
    kind = plain_key(str(entry.peek(type_key) or ""))
    if isinstance(entry.peek("config"), dict):
        _unfold_grader(entry, kind)
    has_operand = any(entry.peek(key) not in (None, "", []) for key in _OPERANDS)
    sentence = _take_sentence(draft, entry, kind)
    translate = _translator(kind)
    if translate and not has_operand and sentence and sentence == entry.peek("text") and " " not in sentence:
        entry.rewrite({**entry.data, "value": sentence})
        has_operand, sentence = True, None
    if translate is _keyed or kind == "regex":
        has_lists = any(entry.peek(key) for key in _grader_keys(kind))
        translate = _keyed if has_lists else {"regex": translate}.get(kind)
    label = sentence or shown(entry.data)
    with draft.or_skip(label, entry):
        if translate and (has_operand or not sentence or entry.has(*_STRUCTURED_KEYS) or translate is _keyed):
            if narrowing := next((key for key in _NARROWING_KEYS if entry.peek(key) is not None), None):
                raise InputError(f'"{narrowing}" is not supported')
            entry.take(type_key)
            common = {"text": sentence, "id": entry.text("id"), "weight": entry.take("weight")}
            draft.rules += [read_rule(entry, common | values) for values in translate(kind, entry)]
        elif sentence and (not has_operand or _JUDGED.fullmatch(kind)):
            _add_sentence(draft, entry, sentence)
        elif kind == "prompt" and not has_operand and draft.entry.peek("rubric"):
            entry.take(type_key)  # it asks for the case's rubric to be judged, which it is
        else:
            what = f'assertions of type "{kind}" are' if kind else f"an assertion with {_listed(entry)} is"
            draft.cannot(label, f"{what} not supported")
            entry.take_all()


def _unfold_grader(entry: Entry, kind: str) -> None:
    """waza's and Vally's graders keep their operands under `config`. Their `name` is no claim."""
    entry.flatten("config")
    values = {"id" if key == "name" and not entry.has("id") else key: value for key, value in entry.data.items()}
    if _TEXT.fullmatch(kind) and isinstance(values.get("pattern"), str):
        values = {"case_sensitive": True} | values | {"pattern": as_javascript_reads(values["pattern"])}
    entry.rewrite(values)


def _take_sentence(draft: Draft, entry: Entry, kind: str) -> str | None:
    """What the object claims, or how a rule reads."""
    is_judged = _JUDGED.fullmatch(kind) is not None
    said = {key: entry.peek(key).strip() for key in ("value", *_SENTENCE_KEYS) if isinstance(entry.peek(key), str)}
    criteria = [key for key in (*_CRITERION_KEYS, *["prompt"] * is_judged) if " " in said.get(key, "")]
    key = next((key for key in (*["value"] * is_judged, *criteria, *_SENTENCE_KEYS) if said.get(key)), None)
    if key != "text" and said.get("text") and entry.take("text"):
        draft.notes.append("text")
    return str(entry.take(key)).strip() if key else None


def _add_sentence(draft: Draft, entry: Entry, sentence: str) -> None:
    values = {"text": sentence, **assertion_options(entry)}
    if entry.peek("arm") in ("with_skill", "with-only"):
        values["skilled_only"] = bool(entry.take("arm"))
    spec = entry.validate(AssertionSpec, values)
    draft.assertions.append(spec.model_copy(update={"id": entry.text("id")}))


def _listed(entry: Entry) -> str:
    return ", ".join(f'"{key}"' for key in list(entry.data)[:4]) or "no keys"


def _first(entry: Entry, names: tuple[str, ...]) -> list[str]:
    return next((texts for name in names if (texts := entry.texts(name))), [])


def _needed(entry: Entry, *names: str) -> list[str]:
    if texts := _first(entry, names):
        return texts
    raise InputError(f'"{names[0]}" is missing')


def _text(kind: str, entry: Entry) -> list[Values]:
    parts = _TEXT.fullmatch(kind)
    assert parts is not None
    patterns = _first(entry, _PATTERN_KEYS)
    values = [] if patterns else _first(entry, _VALUE_KEYS)
    if not patterns and (parts["regex"] or not values):
        patterns = _needed(entry, "value")
    elif not patterns and parts["anchored"]:
        patterns = [rf"\A\s*{re.escape(values[0])}" + ("" if parts["anchored"] == "starts_with" else r"\s*\Z")]
    elif not patterns and parts["which"] == "any":
        patterns = ["|".join(map(re.escape, values))]
    if parts["negated"] and parts["which"] == "all":
        raise InputError("no rule says that one of several texts is absent")
    # The tools that name their checks `output_...` compare without regard to case.
    folded = parts["folded"] or parts["place"] == "output" or entry.flag("ignore_case", "case_insensitive")
    sensitive = entry.flag("case_sensitive")
    if isinstance(flags := entry.peek("flags"), str) and set(flags) <= set("gimu"):
        folded = "i" in entry.take("flags") or folded
    files = _needed(entry, *_FILE_KEYS) if parts["place"] == "file" else _first(entry, _FILE_KEYS)
    shared = {
        "file": next(iter(files), None),
        "ignore_case": bool(folded) if sensitive is None else not sensitive,
    }
    negated = parts["negated"] or entry.flag("negate", "negated") or _expects_absence(entry)
    if patterns:
        return [{"type": "lacks" if negated else "matches", "pattern": one, **shared} for one in patterns]
    return [{"type": "lacks" if negated else "contains", "value": one, **shared} for one in values]


def _expects_absence(entry: Entry) -> bool:
    return entry.peek("expect") in ("absent", "present") and entry.take("expect") == "absent"


def _file(kind: str, entry: Entry) -> list[Values]:
    absent = "not" in kind or "absent" in kind or entry.flag("exists") is False
    paths = [path.rstrip("/") + "/**" * kind.startswith("dir") for path in _needed(entry, *_FILE_KEYS, "value")]
    if patterns := _first(entry, _PATTERN_KEYS):
        return [{"type": "lacks" if absent else "matches", "file": path, "pattern": patterns[0]} for path in paths]
    return [{"type": "file_absent" if absent else "file_exists", "file": path} for path in paths]


def _tool(kind: str, entry: Entry) -> list[Values]:
    call = {
        "type": "never_called" if "not" in kind else "called",
        "pattern": entry.text("input_match", "pattern"),
        "arguments": entry.take("arguments", "args"),
        **{bound: entry.take(bound) for bound in ("min", "max")},
    }
    if kind.startswith("command"):
        commands = _first(entry, ("command", "value")) if call["pattern"] else _needed(entry, "command", "value")
        return [call | {"command": command} for command in commands] or [call | {"tool": "shell"}]
    return [call | {"tool": tool_named(tool)} for tool in _needed(entry, "tool", "tools", "value", "name")]


def _skill(kind: str, entry: Entry) -> list[Values]:
    rule = "skill_not_loaded" if "not" in kind else "skill_loaded"
    return [{"type": rule, "skills": _needed(entry, "skill", "skills", "value", "name")}]


def _json(kind: str, entry: Entry) -> list[Values]:
    schema = entry.take("schema") or entry.take("value") or {}
    return [{"type": "json_schema", "schema": schema, "file": next(iter(_first(entry, _FILE_KEYS)), None)}]


def _cap(kind: str, entry: Entry) -> list[Values]:
    rule = _CAPS.get(kind, kind)
    return [{"type": rule, "value": _needed(entry, "value", "threshold", "max")[0]}]


def _answered(kind: str, entry: Entry) -> list[Values]:
    return [{"type": "matches", "pattern": r"\S", "text": "Gives an answer"}]


def _grader_keys(kind: str) -> dict[str, Values]:
    return RULE_KEYS | _GRADER_KEYS | _KEYS_OF_KIND.get(kind, {})


def _keyed(kind: str, entry: Entry) -> list[Values]:
    """A grader that is lists of operands, each under a key that says what to do with them."""
    if entry.peek("mode") == "any_order":
        entry.take("mode")
    items = [(rule, keys, item) for name, rule in _grader_keys(kind).items() for keys, item in entry.items(name)]
    return [values for rule, keys, item in items for values in rules_of_item(entry, rule, keys, item)]


def rules_of_item(entry: Entry, rule: Values, keys: Keys, item: Any) -> list[Values]:
    """The rules for one item under a key of `RULE_KEYS`."""
    operand = "pattern" if "pattern" in rule else _OPERAND_OF.get(rule["type"], "value")
    if (text := as_text(item)) is not None:
        if operand == "tool":
            return [rule | {"tool": _one_tool(text)}]
        return [rule | {operand: as_javascript_reads(text) if operand == "pattern" else text}]
    inner = entry.below(keys, item)
    if keys[0] == "content_patterns":
        return [values | {"file": inner.text("path")} for values in _keyed("", inner)]
    if operand == "tool":
        call = {"tool": _one_tool(_needed(inner, "tool", "name")[0]), "pattern": inner.text(*_CALL_PATTERN_KEYS)}
        if narrowing := next(iter(inner.rest()), None):
            raise InputError(f'"{narrowing}" is not supported')
        return [rule | call]
    kind = {"contains": "matches"}.get(rule["type"], rule["type"])
    return [rule | {"type": kind, "pattern": _needed(inner, "regex", "pattern")[0]}]


def _one_tool(name: str) -> str | None:
    """Some tools take a regular expression here. It will do if it is one name, or lists the names of one kind."""
    listed = re.fullmatch(r"(?:\(\?i\))?\^?(?:\((?:\?:)?)?([\w|:/ -]+)\)?\$?", name)
    names = listed[1].split("|") if listed else [name]
    kinds = {_KINDS_IN_PATTERNS.get(one.lower(), one) for one in names}
    if len(kinds) > 1 or re.search(r"[|\\[+?^$]|\.\*", names[0]):
        raise InputError(f"a tool is named by the pattern {shown(name)}. Give each name alone")
    return kinds.pop() if names[1:] else tool_named(names[0])


def _ours(kind: str, entry: Entry) -> list[Values]:
    return [{key: value for key, value in entry.take_all().items() if key not in ("description", "name")}]


_TRANSLATORS: tuple[tuple[re.Pattern[str], Callable[[str, Entry], list[Values]]], ...] = (
    (_TEXT, _text),
    (re.compile(r"(file|dir|directory)_((does_)?(not_)?(exists?|created|matches_glob)|absent)"), _file),
    (re.compile(r"(tool|command)_(not_)?(used|called|call|ran|run|executed)"), _tool),
    (re.compile(r"(not_)?skill_(not_)?(used|invoked|loaded|triggered|activated)"), _skill),
    (re.compile(r"is_json|valid_json|json_valid|json_schema"), _json),
    (re.compile(r"cost|max_(cost|tokens|tool_calls)|tool_call_count|token_budget"), _cap),
    (re.compile(r"exit_success|(task_)?completed"), _answered),
    (re.compile(r"text|keyword|file|behavior|skill_invocation|tool_(calls|constraint)"), _keyed),
)


def _translator(kind: str) -> Callable[[str, Entry], list[Values]] | None:
    found = next((translate for pattern, translate in _TRANSLATORS if pattern.fullmatch(kind)), None)
    return found or (_ours if kind in rule_types() else None)
