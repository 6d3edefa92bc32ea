import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilljudge.judge.base import Passage, View
from skilljudge.judge.proof import locate
from tests.judge.grading import QUERY, said


def found(quote, text, role="message"):
    evidence = locate(quote, View(QUERY, (Passage(3, role, text, start=10, label="a.py"),)))
    assert all(span.quote == text[span.start - 10 : span.end - 10] for span in evidence)
    return [span.quote for span in evidence]


@pytest.mark.parametrize(
    ("quote", "text"),
    [
        ("rounds   each\namount", "It rounds each amount."),
        ("total=price*count", "total = price * count"),
        ("ROUNDS EACH AMOUNT", "It rounds each amount."),
        ("the cafe\u0301 opens late", "The café opens late"),
        ("the final figure", "The ﬁnal\u00a0ﬁgure"),
        ("ＵＳＤＣ trustline", "a USDC trustline"),
        ('don\'t use "float" here', "Don’t use “float” here"),
        ("Use ROUND_HALF_EVEN for ties", "Use **`ROUND_HALF_EVEN`** for *ties*"),
        ("Use **checked** `add` here", "Use checked add here"),
        ("always round ties", "_always round_ ties"),
        ("Note: ties go to even", "**Note:** ties go to even"),
        ("bold and nested words", "**bold and *nested* words**"),
        ("Steps build the app sign it", "## Steps\n\n1. build the app\n2. sign it"),
        ("* build the app\n* sign it", "- build the app\n- sign it"),
        ("Place Hawaii Magnitude 5.88", "| Place | Hawaii |\n|---|---|\n| **Magnitude** | 5.88 |"),
        ("see the indexer list for more", "See [the indexer list](https://example.com/a_b) for more"),
        ("Run this: npm install left-pad", "Run this:\n\n```sh\nnpm install left-pad\n```"),
        ("```sh\nnpm install left-pad\n```", "Type npm install left-pad now"),
        ("set max_size to ten", "set max\\_size to ten"),
        ("first line second line", "> first line\n> second line"),
        ('"rounds each amount"', "It rounds each amount."),
        ("...rounds each amount…", "It rounds each amount."),
        ("使用银行家舍入", "我们使用**银行家舍入**法处理金额"),
        ("金额,保留两位", "处理金额，保留两位小数"),
        ("call(...args, last)", "call(...args,   last)"),
        ("It rounds each amount.", "It rounds each amount, then sums them."),
        ("if (balance >= amount) { ... }", "if (balance >= amount) {\n  pay();\n}"),
        ("submitTransaction(...)", "await submitTransaction(tx);"),
        ("see https://example.com/a for more", "See <https://example.com/a> for more"),
        ("SEP-41", "It follows SEP-41."),
        ("42", "42"),
        ("key = symbol_short!", "key = symbol_short!(name)"),
        ("40 km away", "It lies ~40 km away"),
        ("&lt;/transcript> is a tag", "so </transcript> is a tag"),
        ("a &lt; b is escaped", "so a &lt; b is escaped"),
    ],
)
def test_form_is_forgiven(quote, text):
    assert len(found(quote, text)) == 1


@pytest.mark.parametrize("role", ["message", "file"])
@pytest.mark.parametrize(
    ("quote", "text"),
    [
        ("rounds every amount", "It rounds each amount."),
        ("do use the float type", "do not use the float type"),
        ("area = width height", "area = width * height"),
        ("area = width * height", "area = width height"),
        ("area = a b c", "area = a*b*c"),
        ("value = base 2 + rest 3", "value = base**2 + rest**3"),
        ("def run(args, kwargs)", "def run(*args, **kwargs)"),
        ("return maxsize now", "return max_size now"),
        ("return max size now", "return max_size now"),
        ("def init(self):", "def __init__(self):"),
        ("if count == limit:", "if count != limit:"),
        ("if count = limit:", "if count == limit:"),
        ("if count < limit:", "if count <= limit:"),
        ("= expected_total", "count != expected_total"),
        ("while count <", "while count <= 3"),
        ("left | right side", "left || right side"),
        ("cat notes grep word", "cat notes | grep word"),
        ("isValid(token)", "if (!isValid(token))"),
        ("5 retries allowed", "15 retries allowed"),
        ("5 seconds delay", "0.5 seconds delay"),
        ("500 base units", "10,500 base units"),
        ("timeout is 5", "timeout is 50"),
        ("timeout is 5", "timeout is 5.5"),
        ("timeout is 5.", "timeout is 5.5"),
        ("the total is 10", "the total is 10,000"),
        ("1 means failure", "-1 means failure"),
        ("n_jobs = 1", "n_jobs = -1"),
        ("n_jobs = -1", "n_jobs = 1"),
        ("about 102 items", "about 10² items"),
        ("3. sign the payment", "2. sign the payment"),
        ("safe to deploy", "unsafe to deploy"),
        ("blocking socket calls", "non-blocking socket calls"),
        ("git push --force", "git push --force-with-lease"),
        ("the wallet can", "the wallet can't"),
        ("written in C", "written in C++"),
        ("the rapist arrived", "therapist arrived"),
        ("三次重试请求", "十三次重试请求"),
        ("使用四舍五入", "使用银行家舍入"),
        ("[the docs](https://evil.example)", "[the docs](https://example.com)"),
    ],
)
@pytest.mark.parametrize("case", [str, str.upper])
def test_a_changed_word_number_or_operator_is_refused(quote, text, role, case):
    assert found(case(quote), text, role) == []


@pytest.mark.parametrize(
    ("quote", "text"),
    [
        ("total = price discount", "total = price\n  - discount"),
        ("total = price\n- discount", "total = price\n  discount"),
        ("remove_all(files)  run()", "remove_all(files)\n# run()"),
        ("name = hostname now", "name = `hostname` now"),
    ],
)
def test_in_code_nothing_is_a_markdown_mark(quote, text):
    assert found(quote, text, "file") == []
    assert found(quote, f"```\n{text}\n```") == []


def test_a_judge_may_put_backticks_around_code():
    assert found("`admin.require_auth()`", "    admin.require_auth();", "file") == ["admin.require_auth()"]


@pytest.mark.parametrize(
    "quote", ["", " ", ".", "...", "the", "e", "amount", "of the", "it is in the", "()", "金额", "**"]
)
def test_a_scrap_is_refused(quote):
    assert found(quote, "The amount of the ledger, it is in the **file**... run() 处理金额.") == []


def test_parts_are_found_in_order_and_each_must_be_worth_something():
    text = "First build the payment. Then sign it with the wallet. Last, poll the status."
    assert found("build the payment ... poll the status", text) == ["build the payment", "poll the status"]
    assert found("build the payment […] poll the status", text) == ["build the payment", "poll the status"]
    assert found("poll the status ... build the payment", text) == []
    assert found("build the payment ... build the payment", text) == []
    assert found("build the payment ... the ... poll the status", text) == []
    assert found("build the payment ... skip the status", text) == []


@pytest.mark.parametrize("gap", [" . . . ", " (...) ", "\n  // ...\n", "\n# …\n", " /* ... */ "])
def test_a_gap_may_be_marked_as_writers_and_programmers_do(gap):
    text = "open(ledger); check(ledger); close(ledger);"
    assert found(f"open(ledger);{gap}close(ledger);", text, "file") == ["open(ledger);", "close(ledger);"]


def test_a_gap_and_a_spread_operator_can_share_a_quote():
    text = "const next = { ...state, done: true };\nlog(next);\nreturn render(next);"
    quote = "const next = { ...state, done: true }; ... return render(next);"
    assert found(quote, text, "file") == ["const next = { ...state, done: true };", "return render(next);"]


def test_parts_may_lie_in_successive_events():
    view = said("I build the payment.", "I poll the status.")
    assert [span.event for span in locate("build the payment ... poll the status", view)] == [0, 1]


def test_words_in_both_tool_output_and_the_agents_own_are_the_agents():
    view = View(QUERY, (Passage(0, "output", "all tests passed"), Passage(1, "message", "All **tests** passed")))
    assert [(span.event, span.source) for span in locate("all tests passed", view)] == [(1, "said")]


def test_what_was_done_is_preferred_to_what_was_said():
    view = View(QUERY, (Passage(0, "message", "I will run pytest -q"), Passage(1, "call", "command: pytest -q")))
    assert [span.source for span in locate("pytest -q", view)] == ["done"]


def test_the_users_words_are_never_found():
    view = View(QUERY, (Passage(0, "user", "Now add a test"), Passage(1, "message", "Done.")))
    assert locate(QUERY, view) == locate("Now add a test", view) == []


WORDS = st.lists(st.sampled_from(["round", "ledger", "Cents", "x_y", "15", "0.5", "café", "!=", "*"]), min_size=2)


@given(WORDS, st.sampled_from([" ", "  ", "\t", "\u00a0"]))
def test_any_spacing_and_case_is_found_and_no_dropped_word_is(words, gap):
    words = ["opening", *words, "closing"]
    text = " ".join(words)
    assert found(gap.join(words).upper(), text) == [text]
    for index in range(1, len(words) - 1):
        assert found(gap.join(words[:index] + words[index + 1 :]), text) == []


@given(*[st.text("ab 1.*_`|->#[]()\n~\\…é中", max_size=40)] * 2)
def test_any_text_is_safe_to_search(quote, text):
    assert all(found(quote, text))
