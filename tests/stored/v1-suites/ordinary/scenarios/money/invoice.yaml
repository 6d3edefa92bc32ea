skills: money
query: Fix the rounding in invoice.py.
files:
  - {path: invoice.py, source: fixtures/invoice.py}
  - {path: notes.md, content: Totals are a cent off.}
setup: echo 19 > rate.txt
follow_ups: Yes, round to even.
expected_behavior:
  - Rounds ties to the even cent
  - {id: floats, text: Does not round a float, weight: 2}
checks:
  - {type: contains, file: invoice.py, value: ROUND_HALF_EVEN}
  - {type: contains, value: "19"}
