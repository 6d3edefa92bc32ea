"""What the lexical router and the local judge both know of English words."""

import threading

from Stemmer import Stemmer

FUNCTION_WORDS = frozenset(
    """a about after all also an and any are as at be because been before being both but by can could did do does each
    etc for from had has have he her here him his how i if in into is it its may me might more must my no not of on only
    or other our over own s she should so some such t than that the their them then there these they this those through
    to under up us via was we were what when where whether which while who why will with would you your
    """.split()  # noqa: SIM905
)

_stemmer = Stemmer("english")
_stemmer_lock = threading.Lock()  # a Stemmer must not be used by two threads at once


def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))
