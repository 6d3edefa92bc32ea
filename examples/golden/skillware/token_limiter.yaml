# skilljudge golden examples/golden/skillware/token_limiter.yaml --subject skillware:monitoring/token_limiter
#
# By its manifest, it warns from 80% of the budget, and terminates at or above the whole of it.
match: subset
cases:
  - id: under-the-soft-threshold
    input: {task_id: crawl, current_token_count: 7999, max_allowed_tokens: 10000}
    expected: {status: ready, action: CONTINUE}
  - id: over-the-soft-threshold
    input: {task_id: crawl, current_token_count: 9999, max_allowed_tokens: 10000}
    expected: {status: ready, action: WARN}
  - id: at-the-ceiling
    input: {task_id: crawl, current_token_count: 10000, max_allowed_tokens: 10000}
    expected: {status: ready, action: FORCE_TERMINATE}
  - id: own-soft-threshold
    input: {task_id: crawl, current_token_count: 6000, max_allowed_tokens: 10000, soft_threshold_pct: 50}
    expected: {action: WARN}
  - id: poor-return-never-terminates
    input: {task_id: crawl, current_token_count: 10, max_allowed_tokens: 10000, roi_value_usd: 0, outcome_delivered: false}
    expected: {action: CONTINUE}
  - id: reset
    input: {action: reset, task_id: crawl}
    expected: {action: RESET}
