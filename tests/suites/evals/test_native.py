import pytest

from tests.support.suites import read, refusal, rules, texts

WHOLE = """
skills: money
query: Round this: 2.675
expected_behaviour:
  - Says why: floats are binary
  - {text: Does not guess, id: honest, weight: 2, forbids: yes, pass_examples: Asks first}
  - Uses Decimal
machine_checkable: The Python parses
checks:
  - {type: contains, value: 268}
  - {type: skill_not_loaded, skills: tax}
setup: [git init, git add .]
follow_ups: Yes, go on
packages: ["@money/*"]
timeout: 90
"""


def test_every_key_is_read_as_people_type_it():
    (scenario,) = read(WHOLE, "scenarios/money/round.yaml")
    assert (scenario.id, scenario.query, scenario.skills) == ("money/round", "Round this: 2.675", ("money",))
    assert texts(scenario) == ["Says why: floats are binary", "Does not guess", "Uses Decimal"]
    assert [assertion.id for assertion in scenario.expected_behavior] == ["b1", "honest", "b3"]
    honest = scenario.expected_behavior[1]
    assert (honest.weight, honest.forbids, honest.pass_examples) == (2, True, ("Asks first",))
    assert rules(scenario) == [{"type": "contains", "value": "268"}, {"type": "skill_not_loaded", "skills": ["tax"]}]
    assert scenario.environment.setup == "set -e\ngit init\ngit add ."
    assert (scenario.user.follow_ups, scenario.packages, scenario.timeout) == (("Yes, go on",), ("@money/*",), 90)
    assert (scenario.machine_checkable, scenario.unsupported) == (("The Python parses",), ())


def test_query_is_kept_to_the_letter():
    query = "  two\u2028lines\n\n\ttabbed "
    assert read({"query": query})[0].query == query


def test_cases_take_their_id_their_name_or_their_position_and_share_the_keys_above_them():
    cases = [{"id": 0, "query": "A"}, {"name": "Süße Grüße!", "query": "B", "skills": ["b"]}, {"query": "C"}]
    scenarios = read({"skills": ["a"], "scenarios": [*cases, {"query": "D", "negative": True}]})
    assert [(one.id, one.skills) for one in scenarios] == [
        ("case/0", ("a",)),
        ("case/süße-grüße", ("b",)),
        ("case/3", ("a",)),
        ("case/4", ()),
    ]


@pytest.mark.parametrize("case_id", ["../../out", "/etc/x", "..", ".", "a\\..\\b", "a\0b", "長" * 300, "C:"])
def test_case_id_is_one_harmless_part_of_a_path(case_id):
    file, case = read([{"id": case_id, "query": "Q"}])[0].id.split("/")
    assert file == "case"
    assert case.strip(".") == case != ""
    assert len(case.encode()) <= 128
    assert not set(case) & set("\\\0:")


@pytest.mark.parametrize(
    ("typo", "meant"),
    [("expected_behaviors", "expected_behavior"), ("skill", "skills"), ("negatvie", "negative"), ("file", "files")],
)
def test_typo_is_an_error_with_its_line_and_a_suggestion(typo, meant):
    message = refusal(f'{{\n"query": "Q",\n"{typo}": ["x"]\n}}')
    assert message == f'scenarios/case.json:3: unknown key "{typo}". Did you mean "{meant}"?'


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"query": None, "skills": ["a"]}, '"query" is missing'),
        ({"query": None, "qeury": "Q", "skills": ["a"]}, 'Did you mean "query"?'),
        ({"query": ["a", "b"], "skills": ["a"]}, '"query" should be text'),
        ({"negative": "perhaps"}, '"negative" should be true or false'),
        ({"negative": True, "skills": ["a"]}, '"skills" should be empty'),
        ({"timeout": 0}, '"timeout" should be greater than 0'),
        ({"expected_behavior": ["A"], "expected_behaviour": ["B"]}, "mean the same, but differ"),
        ({"expected_behavior": [{"text": "A", "wieght": 2}]}, 'Did you mean "weight"?'),
        ({"expected_behavior": [{"weight": 2}]}, '"text" is missing'),
        ({"expected_behavior": [{"text": "A", "id": "t1"}]}, 'the id "t1" is kept'),
        ({"expected_behavior": [{"text": "A", "id": 'x">'}]}, '"id" should match'),
        ({"expected_behavior": ["A"], "checks": [{"type": "contains", "value": "v", "id": "b1"}]}, "duplicate id"),
        ({"checks": [{"type": "contans", "value": "v"}]}, 'Did you mean "contains"?'),
        ({"checks": [{"type": "contains", "value": "v", "wher": "work"}]}, 'Did you mean "where"?'),
        ({"checks": [{"type": "order", "calls": [{"comand": "ls"}]}]}, 'Did you mean "command"?'),
    ],
)
def test_mistake_is_refused_with_its_cause(keys, message):
    assert message in refusal({"query": "Q", **keys})


def test_error_in_a_later_case_names_that_line():
    assert refusal("- query: A\n  timeout: 5\n- query: B\n  timeout: soon\n", "a.yaml").startswith("a.yaml:4:")


def test_default_id_gives_way_to_one_that_was_chosen():
    (scenario,) = read({"query": "Q", "expected_behavior": [{"text": "A", "id": "b2"}, "B"]})
    assert len({assertion.id for assertion in scenario.expected_behavior}) == 2


def test_unknown_key_is_warned_of_and_a_descriptive_one_is_not(caplog):
    (scenario,) = read({"$schema": "s", "title": "T", "notes": "N", "query": "Q", "model": "opus"})
    assert [item.text for item in scenario.unsupported] == ['model: "opus"']
    assert caplog.messages == [
        'scenarios/case.json: the key "model" is not supported. '
        "Only that part is skipped; the rest of the scenario is used"
    ]
