"""A case on its way from any dialect to a Scenario: this is where ids are given and what is left over is named."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from skilljudge.core.config import Tier
from skilljudge.core.errors import InputError
from skilljudge.core.files.paths import absolute, real
from skilljudge.core.rules import Rule
from skilljudge.core.scenario import Assertion, EnvironmentSpec, Fixture, Repository, Scenario, Unsupported
from skilljudge.core.skills.model import EVAL_FILE
from skilljudge.core.tools import Toolset
from skilljudge.core.user import ScriptedAnswer, User
from skilljudge.suites.evals.entry import Entry, Keys, is_blank, plain_key, shown
from skilljudge.suites.evals.spec import CHECK_ID, AssertionSpec, CaseSpec, FileSpec, RepositorySpec
from skilljudge.suites.source import Source

_MAX_ID_BYTES = 128
_UNFIT_FOR_A_PATH = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]+|\.{2,}')
_GIT_URL = re.compile(r"[^/\\]{2,}:")  # as git tells one: a colon before any slash
_RESERVED_ID = re.compile(r"[tmru][0-9]+")
_COMMENT_MARKS = ("_", "$", "/", "#")
_DESCRIPTIVE = re.compile(
    r"x_.*|(.*_)?(notes?|comments?|remarks?|rationale|reason|version|name|title|description|category|id)"
    r"|why|purpose|summary|slug|label|labels|tags|meta|metadata|authors?|owner|license|domain|topic|area|group|type|kind"
    r"|difficulty|complexity|priority|severity|level|intent|goal|explanation|source|date|(created|updated).*"
    r"|metric|confidence|critical|required"
)

# Other tools' files sort their cases by labels of their own, such as `tone: casual`. These keys ask for more.
_LABEL = re.compile(r"[^\W\d][\w -]{0,40}")
_OPERATIVE = re.compile(
    r"expect|must|should|requir|forbid|assert|check|grad|judge|model|agent|repo|branch|tool|env|setup|context|skill"
    r"|file|fixture|dir|cwd|work|prompt|input|output|script|command|run|trigger|answer|contain|match"
)

MAX_FIXTURE_FILES = 100_000

_TARGET_KEYS = ("path", "target", "dest", "destination", "to")


class DuplicateId(InputError):
    """Two scenarios, or two checks of one scenario, have the same id."""


@dataclass
class Draft:
    """`values` holds the plain keys of our own format. What needs more than that has a list of its own.

    Whatever a reader does not take from `entry` and `shared` is named when the scenario is built.
    """

    entry: Entry
    shared: list[Entry] = field(default_factory=list)  # what the file says of all its cases
    values: dict[str, Any] = field(default_factory=dict)
    assertions: list[AssertionSpec] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    files: list[FileSpec] = field(default_factory=list)
    must_not_load: list[str] = field(default_factory=list)
    unsupported: list[Unsupported] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tools: Toolset = field(default_factory=Toolset)
    own_format: bool = False  # another tool's ids are mended to fit, while ours are held to the rules

    def cannot(self, text: str, reason: str, tier: Tier = "machine") -> None:
        self.unsupported.append(Unsupported(text=text, reason=reason, tier=tier))

    @contextmanager
    def or_skip(self, text: str, entry: Entry | None = None) -> Iterator[None]:
        """Another tool's key or object in a form that we cannot read costs its own check, and not the whole file."""
        try:
            yield
        except InputError as error:
            self.cannot(text, f"{shown(text)} cannot be read: {error.cause}")
            if entry:
                entry.take_all()

    def add_setup(self, setup: Entry, source: Source) -> None:
        """`setup` as an object, with files and commands."""
        self.files += read_files(setup, "files")
        self.values["setup"] = [*self.values.get("setup", ()), *setup.texts("commands")]
        if setup.flag("copy_test_files"):
            beside = sorted(path.name for path in source.folder.iterdir() if path != source.path)
            self.files += [FileSpec(path=name) for name in beside if not EVAL_FILE.fullmatch(name)]


def _name_leftovers(draft: Draft) -> None:
    """Each key that nobody took is a skipped check, or a note if it only describes."""
    for entry in (draft.entry, *draft.shared):
        for key, value in entry.leftovers():
            if is_blank(value) or key.startswith(_COMMENT_MARKS):
                continue
            if _only_describes(plain_key(key), value, draft):
                draft.notes.append(key)
            else:
                draft.cannot(f"{key}: {shown(value)}", f'the key "{key}" is not supported')


def _only_describes(key: str, value: Any, draft: Draft) -> bool:
    if value is False:
        return not key.startswith(("expect", "must", "should"))
    is_label = isinstance(value, str) and _LABEL.fullmatch(value) and not _OPERATIVE.search(key)
    return bool(_DESCRIPTIVE.fullmatch(key) or (is_label and not draft.own_format))


def build_cases(drafts: Sequence[Draft], source: Source) -> list[Scenario]:
    """The scenarios of a file of many. A case is known by its id, or else its name, or else its position."""
    scenarios: dict[str, Scenario] = {}
    given_ids: set[tuple[Keys, str]] = set()
    for position, draft in enumerate(drafts, 1):
        given = draft.values.get("id")
        name = slug(draft.values.get("name") or "")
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
    _name_leftovers(draft)
    if case.id is not None and scenario_id == source.id:  # a file of one case is known by its own name
        draft.notes.append("id")
    assertions, rules = _with_ids(draft)
    files = tuple(_fixture(spec, draft, source) for spec in draft.files)
    setup = "\n".join(["set -e", *case.setup] if case.setup[1:] else case.setup) or None
    return Scenario(
        id=scenario_id,
        name=case.name,
        source=source.path,
        notes=tuple(dict.fromkeys(draft.notes)),
        expected_behavior=assertions,
        rules=rules,
        user=_user(case),
        environment=EnvironmentSpec(repository=_repository(case, source), files=files, setup=setup),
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


def _user(case: CaseSpec) -> User:
    if case.user is None:
        return User(tuple(case.follow_ups))
    answers = tuple(ScriptedAnswer(answer.when, answer.say) for answer in case.user.answers)
    return User(tuple(case.follow_ups), answers, case.user.brief, case.user.max_turns)


def _repository(case: CaseSpec, source: Source) -> Repository | None:
    if not isinstance(spec := case.repository, RepositorySpec):
        return None
    if _GIT_URL.match(spec.source):
        return Repository(spec.source, spec.ref)
    return Repository(absolute(source.project / os.path.expanduser(_portable(spec.source))), spec.ref)  # noqa: PTH111


def slug(name: str) -> str:
    """A name as a part of an id. An accent is one character with its letter, however it was saved."""
    return re.sub(r"[\W_]+", "-", unicodedata.normalize("NFC", name)).strip("-").lower()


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


def read_files(entry: Entry, *names: str) -> list[FileSpec]:
    """Paths, objects with a `path`, or one object from paths to their content."""
    specs = []
    for keys, item in entry.items(*names):
        if not isinstance(item, dict | list):
            specs.append(FileSpec(path=str(item)))
            continue
        file = entry.below(keys, item)
        if file.has(*_TARGET_KEYS, "source", "src", "content"):
            content = file.data.get(file.key("content", "contents"))  # may be empty, and is still a file
            file.take(plain_key(file.key("content", "contents")))
            path = file.text(*_TARGET_KEYS) or file.text("name", "filename")
            source = None if path and content is not None else file.text("source", "src", "from")
            path = path or source
            file.refuse_typos(FileSpec.model_fields)
            specs.append(file.validate(FileSpec, {"path": path, "source": source, "content": content}))
        else:
            file.take_all()
            specs += [file.validate(FileSpec, {"path": path, "content": text}) for path, text in file.data.items()]
    return specs


def find_fixture(spec: FileSpec, source: Source, *, strict: bool) -> Fixture:
    """The fixture, whose source need not exist. It is sought beside the scenario, then in each folder above.

    Without `strict`, a path outside the project at which nothing lies is a missing file and no error.
    """
    target = _target(spec, source)
    if spec.content is not None:
        return Fixture(target=target, content=spec.content)
    written = _portable(spec.source or spec.path)
    bases = [folder for folder in (source.folder, *source.folder.parents) if folder.is_relative_to(source.project)]
    bases += [source.folder / "files", source.folder / "fixtures"]
    # Some tools count `..` from a folder that we do not know, and come back down from the project's top.
    spellings = dict.fromkeys((written, re.sub(r"^(\.\./)+", "", written)))
    places = [absolute(base / spelling) for spelling in spellings for base in bases]
    bounds = [real(source.project), *([real(source.owner.folder)] if source.owner else [])]
    sought = [places[0], *(place for place in places if place.is_relative_to(source.project))]
    place = next(filter(os.path.lexists, sought), places[0])
    if written.startswith("~") or re.match(r"[A-Za-z]:/", written) or not _is_within(place, bounds):
        if not strict and not os.path.lexists(place):
            return Fixture(target=target, source=source.folder / target)
        raise InputError(f'the file "{written}" lies outside the project. Copy it in')
    if link := next(_links_out(place, bounds), None):
        shown = PurePosixPath(written, os.path.relpath(link, place))
        raise InputError(f'the link "{shown}" leads outside the project. Copy in what it leads to')
    return Fixture(target=target, source=place)


def _portable(path: str) -> str:
    if "\0" in path:
        raise InputError("a file's path holds a null character")
    return path.strip().replace("\\", "/")


def _target(spec: FileSpec, source: Source) -> str:
    path = PurePosixPath(os.path.normpath(_portable(spec.path)))
    if spec.source is None and spec.content is None:
        # The path says where the file is now. In the workspace it keeps as much of that as can lie there.
        inside = path.relative_to(source.project) if path.is_relative_to(source.project) else path
        return str(PurePosixPath(*(part for part in inside.parts if part not in ("..", inside.anchor))))
    if path.is_absolute() or ".." in path.parts or (spec.content is not None and not path.parts):
        raise InputError(f'the path "{spec.path}" should lie inside the workspace')
    return str(path)


def _links_out(place: Path, bounds: Sequence[Path]) -> Iterator[Path]:
    """Links in a folder, and in the folders that its links lead to, that leave the bounds."""
    seen, count = {real(place)}, 0
    for folder, folders, files in os.walk(place, followlinks=True):
        if (count := count + len(folders) + len(files)) > MAX_FIXTURE_FILES:
            raise InputError(f'the folder "{place.name}" holds more than the limit of {MAX_FIXTURE_FILES:,} files')
        for link in filter(Path.is_symlink, [Path(folder, name) for name in folders + files]):
            if not _is_within(link, bounds):
                yield link
            if link.name in folders and real(link) in seen:
                folders.remove(link.name)
            seen.add(real(link))


def _is_within(path: Path, bounds: Sequence[Path]) -> bool:
    resolved = real(path)
    return any(resolved.is_relative_to(bound) for bound in bounds)
