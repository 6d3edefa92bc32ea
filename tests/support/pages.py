"""Trials for tests of the HTML page, and what a reader does there."""

from tests.support.graded import check, quoted, trial, trigger
from tests.support.streams import call, claude_stream, load, say

PHONE = {"width": 360, "height": 700}
QUOTE = "await signTransaction(xdr)"
HOSTILE = (
    "</script><!--<script>window.hit=1</script><img src=hit.png onerror=window.hit=1>"
    "\"'><svg onload=window.hit=1></title></style>{{ 7*7 }}\x1b[2J\u202e"
)


def pair(before="", **fields):
    """A skilled trial whose quote lies far down a long transcript, and its baseline."""
    noise = [call("Bash", {"command": f"ls {n}"}, "a line\n" * 40) for n in range(8)]
    answer = say(f"{before}Sign it:\n```ts\nconst signed = {QUOTE};\n```\n" + "More words.\n" * 80)
    skilled = claude_stream("skilled.jsonl", load("pay"), *noise, answer).absolute()
    baseline = claude_stream("baseline.jsonl", say("Paste your secret key.")).absolute()
    passed = check("P", evidence=(quoted(skilled, QUOTE),), **fields)
    return [
        trial("a", "skilled", trigger("P"), passed, transcript=str(skilled), skills_loaded=("pay",)),
        trial("a", "baseline", trigger("S"), check("F", reason="It never signs."), transcript=str(baseline)),
    ]


def click_verdict(page):
    page.get_by_role("button", name="Signs the payment").first.click()
