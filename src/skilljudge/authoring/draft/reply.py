"""From a model's reply to scenario files. Each is read back and held to `check` before it counts."""

import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import yaml

from skilljudge.authoring.writer import Form, Reviewed
from skilljudge.core.config import Config
from skilljudge.core.errors import InputError
from skilljudge.core.skills.model import Skill
from skilljudge.lint.citations import Citation, Pages
from skilljudge.lint.scenarios import check_scenarios
from skilljudge.suites.read import Suite, read_scenario_file

TAG = "drafted"

Language = Literal["TypeScript", "JavaScript", "Python", "Rust", "shell"]
COMPILERS: dict[Language, str] = {
    "TypeScript": "TypeScript passes tsc --noEmit",
    "JavaScript": "JavaScript passes node --check",
    "Python": "The code is valid Python",
    "Rust": "Rust passes cargo check",
    "shell": "Shell code passes bash -n",
}


class SkillRule(Form):
    id: str
    file: str
    quote: str
    covered_by: str


class Check(Form):
    rule: str
    type: Literal["contains", "lacks", "file_exists", "called", "never_called", "requirement", "prohibition"]
    text: str
    value: str
    file: str


class File(Form):
    path: str
    content: str


class Control(Form):
    name: str
    query: str


class Case(Control):
    files: list[File]
    setup: list[str]
    checks: list[Check]
    compiles: list[Language]


class DraftReply(Form):
    rules: list[SkillRule]
    scenarios: list[Case]
    controls: list[Control]


@dataclass(frozen=True)
class Draft:
    """One scenario, as its file will hold it."""

    name: str
    keys: dict[str, Any]
    citations: tuple[Citation, ...] = ()

    @property
    def setup(self) -> list[str]:
        return list(self.keys.get("setup", ()))

    def as_yaml(self) -> str:
        given = {key: value for key, value in self.keys.items() if value}
        return yaml.dump(given | {"tags": [TAG]}, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


@dataclass(frozen=True)
class Drafts:
    drafts: Sequence[Draft]
    covered: Sequence[Citation] = ()  # the skill's rules that the suite had a check for
    uncovered: Sequence[Citation] = ()  # those that have none, even with the drafts


class _Unusable(Exception):
    """Why one scenario of a reply is left out."""


@dataclass(frozen=True)
class Reviewer:
    """Knows what the model was asked, and so what its reply must hold."""

    config: Config
    skill: Skill
    pages: Pages
    check_ids: Collection[str]  # of the suite's checks, as the prompt names them
    cited: Sequence[Citation]  # by those checks
    queries: Collection[str]  # that the suite has
    wants_controls: bool
    query: str | None = None  # a real user's, which is taken as it is

    def review(self, reply: DraftReply) -> Reviewed[Drafts]:
        found = {rule.id: self.pages.find(rule.quote, rule.file) for rule in reply.rules}
        faults = [
            f'the quote of {rule.id} is not in the skill, or is too short: "{rule.quote}"'
            for rule in reply.rules
            if not found[rule.id]
        ]
        rules = {id: citation for id, citation in found.items() if citation}
        if len(found) < len(reply.rules):
            return Reviewed(None, ["two rules have the same id"])
        if not rules:
            return Reviewed(None, faults or ["it lists no rule of the skill"])

        covered = [rules[rule.id] for rule in reply.rules if rule.id in rules and self._is_covered(rule, rules)]
        drafts: list[Draft] = []
        for case in (*reply.scenarios, *(reply.controls if self.wants_controls else ())):
            try:
                draft = self._scenario(case, rules, covered) if isinstance(case, Case) else _control(case)
                self._hold_to_check(draft, drafts)
                drafts.append(draft)
            except _Unusable as fault:
                faults.append(f'"{case.name}": {fault}')
        if self.wants_controls and not reply.controls:
            faults.append("it has no control")

        tested = {citation for draft in drafts for citation in draft.citations}
        is_first = self.query or not self.check_ids
        if not tested and (reply.scenarios or is_first):
            return Reviewed(None, faults or ["it has no scenario"])
        uncovered = [rule for rule in dict.fromkeys(rules.values()) if rule not in tested and rule not in covered]
        return Reviewed(Drafts(drafts, covered, uncovered), faults)

    def _is_covered(self, rule: SkillRule, rules: Mapping[str, Citation]) -> bool:
        return rule.covered_by in self.check_ids or any(map(rules[rule.id].overlaps, self.cited))

    def _scenario(self, case: Case, rules: Mapping[str, Citation], covered: Collection[Citation]) -> Draft:
        if unknown := next((check.rule for check in case.checks if check.rule not in rules), None):
            raise _Unusable(f"a check tests {unknown}, which is no rule with a quote from the skill")
        checks = [check for check in case.checks if rules.get(check.rule) not in (None, *covered)]
        if not checks:
            raise _Unusable("it has no check of a rule that is not yet covered")
        for sought in (check.value for check in checks if check.type == "contains" and check.value):
            if re.search(rf"(?<!\w){re.escape(sought)}(?!\w)", self.query or case.query, re.IGNORECASE):
                raise _Unusable(f'its query holds "{sought}", which a check looks for')
        written = [_written(check) | {"cites": str(rules[check.rule])} for check in checks]
        keys = {
            "skills": [self.skill.name],
            "query": self.query or case.query.strip(),
            "files": [file.model_dump() for file in case.files],
            "setup": case.setup,
            "expected_behavior": [check for check in written if "type" not in check],
            "checks": [check for check in written if "type" in check],
            "machine_checkable": [COMPILERS[language] for language in dict.fromkeys(case.compiles)],
        }
        return Draft(case.name, keys, tuple(rules[check.rule] for check in checks))

    def _hold_to_check(self, draft: Draft, earlier: Sequence[Draft]) -> None:
        query = draft.keys["query"]
        if query in self.queries or any(query == other.keys["query"] for other in earlier):
            raise _Unusable("another scenario has the same query")
        if not self.query and (name := names_skill(query, self.skill)):
            raise _Unusable(f'its query gives away the name of the skill: "{name}"')
        if faults := list(self._findings(draft)):
            raise _Unusable("; ".join(faults))

    def _findings(self, draft: Draft) -> Iterator[str]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "draft.yaml")
            path.write_text(draft.as_yaml(), encoding="utf-8")
            try:
                (scenario,) = read_scenario_file(path, self.config, [self.skill])
            except InputError as error:
                yield error.cause
                return
            # A skill that only the user may invoke is no fault of the model's, and `check` will say so.
            for finding in check_scenarios(Suite((replace(scenario, skills=()),)), [self.skill], self.config):
                if not (self.query and finding.code == "presumed-file"):
                    yield finding.message


def _control(control: Control) -> Draft:
    return Draft(f"not {control.name}", {"negative": True, "query": control.query.strip()})


def _written(check: Check) -> dict[str, Any]:
    """An assertion for the judge, or a rule, which has a type. Explicit keys leave nothing to a guess at wording."""
    match check.type:
        case "requirement" | "prohibition":
            return {"text": check.text, "forbids": check.type == "prohibition", "skilled_only": False}
        case "contains" if check.value:
            place = {"file": check.file} if check.file else {"where": "work"}
            keys = {"value": check.value, **place, "ignore_case": True}
        case "lacks" if check.value and check.file:
            keys = {"value": check.value, "file": check.file}
        case "file_exists" if check.file:
            keys = {"file": check.file}
        case "called" | "never_called" if check.value:
            keys = {"command": check.value}
        case _:
            raise _Unusable(f'a "{check.type}" check lacks its "value" or "file"')
    return {"text": check.text, "type": check.type, **keys}


def names_skill(query: str, skill: Skill) -> str | None:
    """The words with which it does. A name of one word, as "pdf", may be the only word for the subject."""
    for name in skill.names:
        spelled = re.escape(name)
        forms = [rf"(?<!\S)[/$]{spelled}(?!\S)", rf"\b{spelled}\W{{1,2}}skill\b"]
        if not name.isalnum():
            forms.append(rf"(?<![\w-]){spelled}(?![\w-])")
        if found := re.search("|".join(forms), query, re.IGNORECASE):
            return found[0]
    return None
