"""Which bundles a scenario's agent is offered, and whether they can be."""

import logging
from collections.abc import Sequence

from skilljudge.core.errors import InputError, display_path, suggest
from skilljudge.core.scenario import Scenario
from skilljudge.core.skills.bundle import Bundle
from skilljudge.core.skills.model import Skill
from skilljudge.suites.evals.spec import CaseSpec
from skilljudge.suites.governed.installed import HOW_TO_INSTALL, installed_bundle, installed_folders, skillware_version
from skilljudge.suites.governed.tool_use import governed

log = logging.getLogger(__name__)


def bundles_offered(case: CaseSpec, skills: Sequence[Skill]) -> tuple[Bundle, ...]:
    """Those that it names; and unless it lists its `tools`, the suite's too. The order gives no answer away."""
    own = [skill.bundle for skill in skills if skill.bundle]
    offered = [] if case.tools else list(own)
    pages = {name for skill in skills if not skill.bundle for name in skill.names}
    for name in (*case.skills, *case.tools):
        bundle = next((bundle for bundle in own if name in bundle.names), None)
        if bundle is None and "/" in name and name not in pages:
            bundle = installed_bundle(name) or Bundle(name)
        elif bundle is None and name not in pages and (name in case.tools or case.expect or case.mocks):
            bundle = Bundle(name)  # `grade` needs no skills folder
        if bundle and bundle not in offered:
            offered.append(bundle)
    return tuple(sorted(offered, key=lambda bundle: bundle.name))


def why_not_offered(scenario: Scenario, skills: Sequence[Skill]) -> InputError | None:
    """What keeps an agent from getting the scenario's bundles."""
    by_tool: dict[str, Bundle] = {}
    for bundle in scenario.tools.bundles:
        if bundle.folder is None:
            return InputError(unknown_bundle(bundle.name, skills), scenario.source)
        if bundle.unreadable:
            return bundle.unreadable
        if bundle.schema_fault:
            return bundle.error(f'"parameters" {bundle.schema_fault}')
        if (other := by_tool.setdefault(bundle.tool, bundle)) is not bundle and other.folder:
            return bundle.error(f'{display_path(other.folder)} is the tool "{bundle.tool}" too. Rename one')
    if scenario.negative and not (scenario.tools.bundles or skills):
        log.warning(
            '%s has nothing on offer to stay away from. Use --skills, or name bundles under "tools".', scenario.id
        )
    if mismatch := version_mismatch(scenario):
        return InputError(mismatch, scenario.source)
    if governed(scenario.tools).skillware_version and not skillware_version():
        log.warning("Skillware is not installed, so skillware_version is not checked.")
    return None


def unknown_bundle(name: str, skills: Sequence[Skill]) -> str:
    known = {*(skill.name for skill in skills), *installed_folders()}
    ways_out = [suggest(name, known)] if known else ["Name the folder that holds it with --skills."]
    if not installed_folders():
        ways_out.append(f"For Skillware's own bundles: {HOW_TO_INSTALL}")
    return f'unknown skill "{name}". {" ".join(ways_out)}'


def version_mismatch(scenario: Scenario) -> str | None:
    if not governed(scenario.tools).skillware_version or not (installed := skillware_version()):
        return None
    from packaging.specifiers import SpecifierSet

    if SpecifierSet(governed(scenario.tools).skillware_version).contains(installed, prereleases=True):
        return None
    return f"it needs skillware {governed(scenario.tools).skillware_version}, and {installed} is installed"
