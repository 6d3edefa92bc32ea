import time
from email.utils import formatdate

import pytest

from skilljudge.llm.retries import Rejected, TooLong, Transient, classify


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, {"error": {"type": "exceed_context_size_error", "message": "try a shorter one"}}, TooLong),
        (429, {"error": {"message": "Request too large for this model on tokens per min"}}, TooLong),
        (429, {"message": "Too many tokens, please wait before trying again."}, Transient),
        (429, [{"error": {"message": "You exceeded your current quota. Please retry in 12s."}}], Transient),
        (422, {"detail": [{"msg": "Extra inputs", "input": "my credit balance and context window"}]}, Rejected),
        (502, "<html>Bad gateway</html>", Transient),
    ],
)
def test_an_error_is_known_by_what_the_server_says_of_it(status, body, kind):
    assert type(classify(status, body)) is kind


def test_retry_after_may_be_a_date():
    assert 100 < classify(429, None, {"retry-after": formatdate(time.time() + 300, usegmt=True)}).wait <= 300
    assert classify(429, None, {"retry-after": "soon"}).wait is None
