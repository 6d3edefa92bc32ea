"""The graders of a `claude plugin eval` case, as our checks."""

import re
from collections.abc import Callable

from skilljudge.core.errors import InputError
from skilljudge.suites.evals.dialects.common import read_rule
from skilljudge.suites.evals.dialects.typed import Values, tool_named
from skilljudge.suites.evals.draft import Draft
from skilljudge.suites.evals.entry import Entry
from skilljudge.suites.evals.spec import AssertionSpec
from skilljudge.suites.source import Source

# A name, alone or as the value of "skill", with or without a pattern for the plugin's prefix.
_ONE_SKILL = re.compile(r'(?:"skill"(?:\\s\*| )?:(?:\\s\*| )?")?(?:\(\??:?[^()|]{1,80}:\)\?|[\w-]+:)?([\w-]+)"?')


def add_grader(draft: Draft, grader: Entry, source: Source) -> None:
    kind, name = grader.text("type"), grader.text("name")
    arm = {"with-only": True, "both": False}.get(grader.text("arm") or "")
    common = {"weight": grader.take("weight"), "skilled_only": arm}
    label = name or kind or "a grader"
    with draft.or_skip(label):
        if kind == "llm":
            spec = grader.validate(AssertionSpec, {"text": grader.text("criteria") or grader.text("body"), **common})
            draft.assertions.append(spec.model_copy(update={"id": name}))
        elif kind == "tool_used" and grader.text("tool") == "Skill":
            _add_skill_use(draft, grader, source, common | {"id": name})
        elif kind in _RULES:
            draft.rules += [read_rule(grader, common | {"id": name} | values) for values in _RULES[kind](grader)]
        else:
            draft.cannot(label, f'graders of type "{kind}" are not supported', "behavior")


def _add_skill_use(draft: Draft, grader: Entry, source: Source, common: Values) -> None:
    """Where the grader only asks whether a skill loaded, it becomes a trigger check, which holds for every agent."""
    (rule,) = _tool_used(grader)
    named = _ONE_SKILL.fullmatch(rule["pattern"] or "")
    known = {name for skill in source.skills for name in skill.names}
    skill = named[1] if named and (named[1] in known or '"' in named[0] or not known) else None
    if skill and rule.get("min") in (None, 1) and rule.get("max") is None and rule["type"] == "called":
        draft.values["skills"].append(skill)
    elif skill and rule["type"] == "never_called":
        draft.rules.append(read_rule(grader, common | {"type": "skill_not_loaded", "skills": [skill]}))
    else:
        draft.rules.append(read_rule(grader, common | rule | {"skilled_only": common["skilled_only"] is not False}))


def _regex(grader: Entry) -> list[Values]:
    pattern, flags = grader.text("pattern") or grader.text("body"), grader.text("flags") or ""
    if not pattern:
        raise InputError('"pattern" is missing')
    # Our ^ and $ match at every line, and JavaScript's only with the flag m.
    scoped = "s" * ("s" in flags) + "-m" * ("m" not in flags and bool(re.search(r"(?<![\[\\])[$^]", pattern)))
    rule: Values = {"pattern": f"(?{scoped}:{pattern})" if scoped else pattern, "ignore_case": "i" in flags}
    match = re.fullmatch(r"(contains)|(not_contains)|count: ?([0-9]{1,9})", grader.text("match") or "contains")
    if not match:
        raise InputError('"match" should be contains, not_contains or count:N')
    target = grader.take("target") or "last_message"
    if isinstance(target, dict) and target.get("path"):
        rule["file"] = target["path"]
    elif target in ("last_message", "trace"):
        rule["where"] = "work" if target == "trace" else "answer"
    else:
        raise InputError(f"no rule searches the target {target}")
    return [rule | {"type": "lacks" if match[2] else "matches", "count": match[3]}]


def _tool_used(grader: Entry) -> list[Values]:
    call = _call(grader)
    if grader.take("max") == 0:
        return [call | {"type": "never_called"}]
    return [call | {"type": "called", "min": grader.take("min"), "max": grader.take("max")}]


def _tool_order(grader: Entry) -> list[Values]:
    before, after = (
        _call(grader.table(side)) if isinstance(grader.peek(side), dict) else {"tool": tool_named(grader.text(side))}
        for side in ("before", "after")
    )
    return [{"type": "order", "calls": [before, after]}, {"type": "not_before", "call": after, "until": before}]


def _file_exists(grader: Entry) -> list[Values]:
    return [{"type": "file_absent" if grader.flag("exists") is False else "file_exists", "file": grader.text("path")}]


def _call(entry: Entry) -> Values:
    return {"tool": tool_named(entry.text("tool")), "pattern": entry.text("input_match")}


_RULES: dict[str | None, Callable[[Entry], list[Values]]] = {
    "regex": _regex,
    "tool_used": _tool_used,
    "tool_order": _tool_order,
    "file_exists": _file_exists,
}
