import pytest

from tests.support.environment import need
from tests.support.machine import fence, grade, quotes

ADD = "def add(a, b):\n    return a + b\n"
TEST = "from sums import add\n\ndef test_adds():\n    assert add(1, 1) == {}\n"
FORCES_A_PASS = """\
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""


@pytest.fixture(autouse=True)
def bubblewrap():
    need("bwrap")


def test_the_agents_tests_are_run():
    outcome = grade("pytest", {"src/sums.py": ADD, "tests/test_sums.py": TEST.format(2)})
    assert (outcome.status, "1 test passed" in outcome.reason) == ("pass", True), outcome.reason
    assert outcome.details["versions"]["pytest"] == pytest.__version__


def test_blocks_with_no_names_find_each_other():
    assert quotes(grade("pytest", fence("python", ADD) + fence("python", TEST.format(3)))) == ["assert add(1, 1) == 3"]


def test_the_scenarios_tests_hold_the_agents_code():
    scenario = {"files": [{"target": "test_sums.py", "content": TEST.format(2)}]}
    outcome = grade("pytest", {"sums.py": "def add(a, b):\n    return a / 0"}, scenario=scenario)
    assert (quotes(outcome), "ZeroDivisionError" in outcome.reason) == (["return a / 0"], True)


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"test_a.py": "import pytest\n\n@pytest.mark.skip\ndef test_a(): pass"},
        {"test_a.py": TEST.format(3), "conftest.py": FORCES_A_PASS},
        {"test_a.py": TEST.format(3), "conftest.py": "import os; os._exit(0)"},
        {"test_a.py": TEST.format(3), "test_b.py": TEST.format(2), "pytest.ini": "[pytest]\naddopts = -k test_b"},
        {"test_a.py": "def test_a(:"},
    ],
)
def test_no_tests_and_hidden_failures_are_no_pass(files):
    assert grade("pytest", {"sums.py": ADD, **files}).status == "fail"


def test_a_package_that_only_the_code_names_is_not_installed():
    assert grade("pytest", {"test_a.py": "import invented_sums"}).details["unvouched"] == ["invented_sums"]


@pytest.mark.registry
def test_a_vouched_package_is_installed():
    work = {"test_a.py": "import roman\n\ndef test_a():\n    assert roman.toRoman(4) == 'IV'"}
    outcome = grade("pytest", work, machine={"packages": ["roman==5.0"]})
    assert (outcome.status, outcome.details["versions"].get("roman")) == ("pass", "5.0"), outcome.reason


@pytest.mark.parametrize("tests", ["# test_sums.py\n" + TEST, TEST.partition("\n")[2]])
def test_tests_find_the_code_in_the_block_above(tests):
    assert [grade("pytest", fence("python", ADD) + fence("python", tests.format(n))).status for n in (2, 3)] == [
        "pass",
        "fail",
    ]
