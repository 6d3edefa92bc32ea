"""Standard output of the commands."""

import json
import sys
from typing import Any


def print_json(document: Any) -> None:
    """Print the one document that `--json` promises."""
    json.dump(document, sys.stdout, indent=2)
    sys.stdout.write("\n")
