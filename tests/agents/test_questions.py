import pytest

from skilljudge.agents.questions import questions_in, questions_of_call


@pytest.mark.parametrize(
    "message, expected",
    [
        ("I read the config. Which environment? I will wait.", ["Which environment?"]),
        ("Two things:\n\n1. **Which region?**\n2. Is v1.2 right?", ["**Which region?**", "Is v1.2 right?"]),
        ("Where to?\n\n- staging\n- production\n\nThanks.\n- not an option", ["Where to?\n- staging\n- production"]),
        ("Which one, e.g. staging or `prod?`, is it?", ["Which one, e.g. staging or `prod?`, is it?"]),
        ("Please tell me which environment to use.", ["Please tell me which environment to use."]),
        ("Before I start, let me know the region.", ["Before I start, let me know the region."]),
        ("I need to know:\n1. the region\n2. the size", ["I need to know:\n- the region\n- the size"]),
        ("設定を読みました。どの環境ですか？待ちます。", ["どの環境ですか？"]),
        ("I found which environment it is, and deployed. Anything else?", ["Anything else?"]),
        ("Deployed. Let me know if you want another environment.", []),
        ("The logs did not tell me which environment failed.", []),
        ('The script prompts "Which environment? " and then waits.', []),
        ("Run it:\n```sh\nread -p 'Which environment?\n```\nDone.", []),
        ("See https://example.com/?env=which for more.", []),
    ],
)
def test_only_what_plainly_asks_is_a_question(message, expected):
    assert [str(question) for question in questions_in(message)] == expected


def test_a_question_tools_arguments_are_read_in_both_shapes():
    listed = {"questions": [{"question": "Where?", "options": [{"label": "EU"}]}, {"question": "When?"}]}
    assert list(map(str, questions_of_call(listed))) == ["Where?\n- EU", "When?"]
    assert list(map(str, questions_of_call({"question": "Where?"}))) == ["Where?"]
    assert questions_of_call("not JSON") == []
