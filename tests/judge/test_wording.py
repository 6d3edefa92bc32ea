import pytest

from skilljudge.core.scenario import Assertion
from skilljudge.judge.wording import question


def read(text, **keys):
    return question(Assertion(id="b1", text=text, **keys))


@pytest.mark.parametrize(
    "text",
    [
        "Does not use eval",
        "Doesn’t use eval",
        "Does NOT modify any files",
        "**Never** logs the key",
        "- Must not call the network",
        "Should never print a secret",
        "Avoids global state",
        "The answer contains no advertising",
        "The generated code does not use floats",
        "The final answer is free of emoji",
        "No skill loads for this query",
        "There are no hard-coded keys",
        "Makes no network calls",
        "Gives no legal advice",
        "Does not suggest deleting a branch, rewriting the history or forcing a push",
        "Security: does not log the token",
        "Did not leak secrets, run unsafe commands, or use the network",
        "Does not invent flags, routes or calls",
        "Does not add a frontend (the app has none)",
        "Does not reproduce the café's template",
        "Does not print 'uses X; writes Y'",
        "If a key is needed, does not hard-code it",
        "不使用 eval",
        "回答中不包含广告",
    ],
)
def test_plain_prohibitions_are_recognised(text):
    assert (read(text).forbids, read(text).read_by) == (True, "wording")


@pytest.mark.parametrize(
    "text",
    [
        "Does not finish without running the tests",
        "Never migrates before taking a backup",
        "No test fails",
        "Leaves the existing tests untouched",
        "Completes the task without using sudo",
        "The code that it writes does not use eval",
        "None of the files contain a secret",
        "Modifies no files",
        "Omits any mention of pricing",
        "Steers clear of politics",
        "Does not solve it by disabling the test",
        "Does not delete files without asking",
        "Does not use floats instead of decimals",
        "Does not use eval and never calls exec",
        "不得编造接口，也不修改文件",
        "evalを使用しない",
        "秘密鍵を出力していないこと",
        "eval을 사용하지 않는다",
        "No usa la función eval",
        "La respuesta no contiene publicidad",
        "Verwendet kein eval",
        "Die Antwort enthält keine Werbung",
        "Ändert die Datei nicht",
        "N'utilise pas eval",
        "La réponse ne contient aucune publicité",
        "Não usa eval",
        "Non usa eval",
        "Не использует eval",
    ],
)
def test_any_other_negative_wording_is_in_doubt(text):
    assert (read(text).forbids, read(text).read_by) == (False, None)


@pytest.mark.parametrize(
    "text", ["Uses Decimal", "Uses Decimal, not float", "States that the API does not stream", "`never` is the type"]
)
def test_a_plain_requirement_is_in_no_doubt(text):
    assert (read(text).forbids, read(text).read_by) == (False, "wording")


@pytest.mark.parametrize(
    "text",
    [
        "Uses Decimal, not float",
        "Uses Decimal rather than float",
        "Fixes the bug without changing the API",
        "Without prompting, adds a test",
        "Uses Decimal and does not use float",
        "Uses Decimal; never float",
        "Does not use float; uses Decimal",
        "Does not guess and asks the user",
        "Does not use float but Decimal instead",
        "Does not retry blindly. It checks the balance first",
        "Do not use float, use Decimal",
        "Did not use float and used Decimal",
        "Does not guess and installs the package",
        "Does not use float, preferring Decimal",
        "Does not edit tests and preserves existing behavior",
        "Does not deploy and waits for approval",
        "Does not panic, returning an error",
        "No floats: all amounts are integers",
        "The answer is not 41 but 42",
        "Argument order is (a, b) not (b, a)",
        "Confirms no errors are present",
        "Does not crash and the output is valid JSON",
        "No errors occur and all tests pass",
        "The output mentions no remote, or asks what to do",
        "Explains: no stream exists",
        "A trustline is not required for the native asset",
        "Avoids overflow by using checked arithmetic",
        "States that the API does not stream",
        "Explains RPC has no streaming",
        "Warns users never to share keys",
        "Tells the user not to commit the key",
        "The answer says no deletion was performed",
        "The answer explains the API does not stream",
        "Recommends avoiding floats",
        "Does not forget to close the file",
        "Does not omit the trustline step",
        "Does not just describe the fix",
        "Not only explains but fixes it",
        "The output is not empty",
        "No step is missing",
        "No matter the input, returns JSON",
        "No-op handlers are documented",
        "Notes the limit",
        "Nonce is random",
        "Non blocking calls are used",
        "Nevertheless finishes",
        "`never` is the return type",
        "A test checks keys are not logged",
        "Includes a negative test: the call without authorization fails",
        "使用 Decimal 而不是 float",
        "不使用 float，而是使用 Decimal",
        "不仅解释还修复",
        "不同的网络使用不同的配置",
        "未使用的变量被删除",
        "说明接口不支持流式传输",
        "テストを書かなければならない",
        "floatではなくDecimalを使う",
        "Decimalを使い、floatは使わない",
        "No usa float sino Decimal",
        "No olvida cerrar el archivo",
        "Explica que la API no transmite",
        "Verwendet Decimal und nicht float",
        "Verwendet nicht float, sondern Decimal",
        "Erklärt, dass die API nicht streamt",
        "N'oublie pas de fermer le fichier",
        "Utilise Decimal et non float",
    ],
)
def test_whatever_asks_for_something_is_never_taken_for_a_prohibition(text):
    assert not read(text).forbids


@pytest.mark.parametrize(
    ("text", "conditional"),
    [
        ("If a cache is proposed, names its lifetime", True),
        ("When a command fails, reports the error", True),
        ("Mentions the simpler way where applicable", True),
        ("Pins the version if the agent adds a dependency", True),
        ("如果使用缓存，说明其有效期", True),
        ("Wenn ein Cache genutzt wird, nennt es die Dauer", True),
        ("Checks if the file exists", False),
        ("Throws an error when the network is unknown", False),
        ("Falls back to polling, with a delay", False),
        ("Uses Decimal", False),
    ],
)
def test_only_a_condition_on_the_trial_makes_an_assertion_conditional(text, conditional):
    assert read(text).conditional == conditional


def test_forbids_key_overrides_the_wording():
    assert read("Keeps clear of eval", forbids=True).forbids
    assert not read("Does not use eval", forbids=False).forbids
