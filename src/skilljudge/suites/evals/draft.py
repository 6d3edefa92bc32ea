"""A case on its way from any dialect to a Scenario: this is where ids are given and what is left over is named."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from skilljudge.core.config import Tier
from skilljudge.core.environment import EnvironmentSpec, Fixture
from skilljudge.core.errors import InputError
from skilljudge.core.rules import Rule
from skilljudge.core.scenario import Assertion, Scenario, Unsupported
from skilljudge.core.skills.stage import EVAL_FILE
from skilljudge.core.tools import Toolset
from skilljudge.core.user import ScriptedUser
from skilljudge.suites.evals.entry import Entry, Keys, is_blank, plain_key, shown
from skilljudge.suites.evals.fixtures import find_fixture, read_files
from skilljudge.suites.evals.spec import CHECK_ID, AssertionSpec, CaseSpec, FileSpec
from skilljudge.suites.source import Source

_MAX_ID_BYTES = 128
_UNFIT_FOR_A_PATH = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]+|\.{2,}')
_RESERVED_ID = re.compile(r"[tmru][0-9]+")
_DESCRIPTIVE = re.compile(
    r"[_$/#].*|x_.*|(.*_)?(notes?|comments?|remarks?|rationale|reason|version|name|title|description|category|id)"
    r"|why|purpose|summary|slug|label|labels|tags|meta|metadata|authors?|owner|license|domain|topic|area|group|type|kind"
    r"|difficulty|complexity|priority|severity|level|intent|goal|explanation|source|date|(created|updated).*"
)

# Other tools' files sort their cases by labels of their own, such as `tone: casual`. These keys ask for more.
_LABEL = re.compile(r"[^\W\d][\w -]{0,40}")
_OPERATIVE = re.compile(
    r"expect|must|should|requir|forbid|assert|check|grad|judge|model|agent|repo|branch|tool|env|setup|context|skill"
    r"|file|fixture|dir|cwd|work|prompt|input|output|script|command|run|trigger|answer|contain|match"
)


class DuplicateId(InputError):
    """Two scenarios, or two checks of one scenario, have the same id."""


@dataclass
class Draft:
    """`values` holds the plain keys of our own format. What needs more than that has a list of its own."""

    entry: Entry
    values: dict[str, Any] = field(default_factory=dict)
    assertions: list[AssertionSpec] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    files: list[FileSpec] = field(default_factory=list)
    must_not_load: list[str] = field(default_factory=list)
    unsupported: list[Unsupported] = field(default_factory=list)
    tools: Toolset = field(default_factory=Toolset)
    own_format: bool = False  # another tool's ids are mended to fit, while ours are held to the rules

    def cannot(self, text: str, reason: str, tier: Tier = "machine") -> None:
        self.unsupported.append(Unsupported(text=text, reason=reason, tier=tier))

    @contextmanager
    def or_skip(self, text: str, tier: Tier = "machine") -> Iterator[None]:
        """Another tool's key in a form that we cannot read costs its own check, and not the whole file."""
        try:
            yield
        except InputError as error:
            self.cannot(text, f"{shown(text)} cannot be read: {error.cause}", tier)

    def add_setup(self, setup: Entry, source: Source) -> None:
        """`setup` as an object, with files and commands."""
        self.files += read_files(setup, "files")
        self.values["setup"] = setup.texts("commands")
        if setup.flag("copy_test_files"):
            beside = sorted(path.name for path in source.folder.iterdir() if path != source.path)
            self.files += [FileSpec(path=name) for name in beside if not EVAL_FILE.fullmatch(name)]
        self.name_the_rest(setup)

    def name_the_rest(self, entry: Entry) -> None:
        """Record each key that nobody took, unless it only describes."""
        for key, value in entry.rest().items():
            is_label = isinstance(value, str) and _LABEL.fullmatch(value) and not _OPERATIVE.search(plain_key(key))
            describes = _DESCRIPTIVE.fullmatch(plain_key(key)) or (is_label and not self.own_format)
            if not (describes or is_blank(value) or value is False):
                self.cannot(f"{key}: {shown(value)}", f'the key "{key}" is not supported')


def build_cases(drafts: Sequence[Draft], source: Source) -> list[Scenario]:
    """The scenarios of a file of many. A case is known by its id, or else its name, or else its position."""
    scenarios: dict[str, Scenario] = {}
    given_ids: set[tuple[Keys, str]] = set()
    for position, draft in enumerate(drafts, 1):
        given = draft.values.get("id")
        name = re.sub(r"[\W_]+", "-", draft.values.get("name") or "").strip("-").lower()
        case = _fit_for_a_path(name if given is None else given) or str(position)
        in_its_list = (draft.entry.at[:-1], case.casefold())  # a file's second list may count from 1 again
        if given is not None and in_its_list in given_ids:
            error = draft.entry.error(f'duplicate id "{case}". Give each case its own', "id")
            raise DuplicateId(*error.args)
        if given is not None:
            given_ids.add(in_its_list)
        while case.casefold() in scenarios:
            case = f"{case}-{position}"
        scenarios[case.casefold()] = build(draft, source, f"{source.id}/{case}")
    return list(scenarios.values())


def build(draft: Draft, source: Source, scenario_id: str) -> Scenario:
    case = draft.entry.validate(CaseSpec, draft.values)
    if case.negative and case.skills:
        raise draft.entry.error('a negative control lets no skill load, so "skills" should be empty', "skills")
    assertions, rules = _with_ids(draft)
    files = tuple(_fixture(spec, draft, source) for spec in draft.files)
    setup = "\n".join(["set -e", *case.setup] if case.setup[1:] else case.setup) or None
    return Scenario(
        id=scenario_id,
        source=source.path,
        expected_behavior=assertions,
        rules=rules,
        user=ScriptedUser(tuple(case.follow_ups)),
        environment=EnvironmentSpec(files=files, setup=setup),
        must_not_load=tuple(draft.must_not_load),
        unsupported=tuple(dict.fromkeys(draft.unsupported)),
        tags=tuple(dict.fromkeys(case.tags)),
        tools=draft.tools,
        query=case.query,
        skills=tuple(case.skills),
        negative=case.negative,
        machine_checkable=tuple(case.machine_checkable),
        packages=tuple(case.packages),
        timeout=case.timeout,
        max_turns=case.max_turns,
    )


def _fit_for_a_path(case_id: str) -> str:
    name = _UNFIT_FOR_A_PATH.sub("-", case_id).encode()[:_MAX_ID_BYTES].decode(errors="ignore")
    return name.strip(". -")


def _fixture(spec: FileSpec, draft: Draft, source: Source) -> Fixture:
    try:
        return find_fixture(spec, source, strict=draft.own_format)
    except InputError as error:
        raise draft.entry.error(error.cause, "files") from None


def _with_ids(draft: Draft) -> tuple[tuple[Assertion, ...], tuple[Rule, ...]]:
    checks: list[AssertionSpec | Rule] = [*draft.assertions, *draft.rules]
    defaults = [f"b{n + 1}" for n in range(len(draft.assertions))] + [f"r{n + 1}" for n in range(len(draft.rules))]
    ids: list[str] = []
    taken: set[str] = set()
    for check, default in zip(checks, defaults, strict=True):
        own = check.id or default
        if own != default and (fault := _fault_of_id(own, taken)):
            if draft.own_format:
                key = "expected_behavior" if isinstance(check, AssertionSpec) else "checks"
                raise (DuplicateId if own in taken else InputError)(*draft.entry.error(fault, key).args)
            own = default
        while own in taken:  # an earlier check has named itself by this one's default
            own += "_"
        ids.append(own)
        taken.add(own)
    assertions = (
        Assertion.model_validate(spec.model_dump() | {"id": own})
        for spec, own in zip(draft.assertions, ids, strict=False)
    )
    rules = (
        rule.model_copy(update={"id": own}) if rule.id else rule
        for rule, own in zip(draft.rules, ids[len(draft.assertions) :], strict=True)
    )
    return tuple(assertions), tuple(rules)


def _fault_of_id(own: str, taken: set[str]) -> str | None:
    if own in taken:
        return f'duplicate id "{own}". Give each check of a scenario its own'
    if _RESERVED_ID.fullmatch(own):
        return f'the id "{own}" is kept for checks that skilljudge numbers itself (t1, m1, r1, u1). Choose another'
    return None if re.match(CHECK_ID, own) else f'the id "{own}" should be letters, digits, "_", "-" and "."'
