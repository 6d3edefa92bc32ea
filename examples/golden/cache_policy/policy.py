"""Whether a cache entry may be used: a command subject, with JSON in and JSON out."""

import json
import sys

entry = json.load(sys.stdin)
age, limit = entry["ageMs"], entry["ttlMs"]
print(json.dumps("fresh" if age >= 0 and (limit is None or age < limit) else "stale"))
