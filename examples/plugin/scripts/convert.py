"""convert.py AMOUNT RATE"""

import sys
from decimal import ROUND_HALF_EVEN, Decimal

amount, rate = map(Decimal, sys.argv[1:])
print((amount * rate).quantize(Decimal("0.01"), ROUND_HALF_EVEN), "EUR")
