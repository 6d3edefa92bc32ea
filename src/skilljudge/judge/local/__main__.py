"""Fetch and prepare the local judge's model ahead of its first use."""

import logging
import sys

from skilljudge.core.config import load_config
from skilljudge.core.errors import SkilljudgeError
from skilljudge.judge.local.store import ModelStore

logging.getLogger("skilljudge").addHandler(logging.StreamHandler())
logging.getLogger("skilljudge").setLevel(logging.INFO)
try:
    print(f"The local judge is ready: {ModelStore(load_config()).prepare()}")
except SkilljudgeError as error:
    sys.exit(str(error))
