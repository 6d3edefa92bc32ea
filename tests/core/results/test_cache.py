import subprocess
import sys
from pathlib import Path

from skilljudge.core.results.cache import Cache

WRITER = """
import sys
from pathlib import Path
from skilljudge.core.results.cache import Cache
cache = Cache(Path("cache.sqlite"))
for number in range(300):
    cache.put(f"{sys.argv[1]}-{number}", number)
"""


def test_commands_can_share_a_cache():
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    cache = Cache(Path("cache.sqlite"))
    assert all(cache.get(f"{name}-{number}") == number for name in "abc" for number in range(300))


def test_a_damaged_cache_is_rebuilt_with_a_warning(caplog):
    Path("cache.sqlite").write_bytes(b"not a database" * 500)
    cache = Cache(Path("cache.sqlite"))
    assert cache.get("key") is None and "damaged" in caplog.text
    cache.put("key", {"kept": True})
    assert Cache(Path("cache.sqlite")).get("key") == {"kept": True}
