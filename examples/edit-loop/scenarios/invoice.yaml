skills: [money]
query: How should I total an invoice?
checks:
  - {type: contains, value: Decimal}
  - {type: contains, value: ROUND_HALF_EVEN}
