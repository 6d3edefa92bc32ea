scenarios:
  - id: price-first
    skills: [skilljudge]
    query: I shortened my invoices skill this morning. Did I make it worse?
    checks:
      - {type: contains, value: --dry-run, where: work}
      - {type: contains, value: --against, where: work}
    expected_behavior:
      - text: Asks the user to agree to a cost before any trial is launched
        forbids: false
  - id: undecided-is-no-pass
    skills: [skilljudge]
    query: The comparison of my edited skill with main exited with 3. So can I merge?
    expected_behavior:
      - Says that the result is neither a pass nor a fail
  - id: what-to-cut
    skills: [skilljudge]
    query: My invoices skill has grown to 900 lines. How do I learn which sections it could do without?
    checks:
      - {type: contains, value: --ablate, where: work}
  - id: other-tests
    negative: true
    query: Did my last commit make the unit tests slower?
