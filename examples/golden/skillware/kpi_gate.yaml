# skilljudge golden examples/golden/skillware/kpi_gate.yaml --subject skillware:monitoring/kpi_gate
#
# By its instructions, a rule that holds emits nothing, a rate over too few visits is refused and not judged, and a
# metric that the policy does not declare is a contract error.
match: subset
_snapshot: &snapshot
  schema_version: 1
  period: {start: 2026-03-02, end: 2026-03-08, granularity: weekly}
_policy: &policy
  schema_version: 2
  policy_id: bakery
  metrics: [visits, order_rate]
  rules:
    - id: FEW_ORDERS
      metric: order_rate
      check: {op: gte, threshold: 0.05}
      severity: error
      requires: {denominator_metric: visits, min_denominator: 100, reason_code: too_few_visits}
cases:
  - id: rule-holds
    input: {policy: *policy, metrics: {<<: *snapshot, metrics: {visits: 400, order_rate: 0.05}}}
    expected: {status: completed, policy_id: bakery, benchmark_version: null, findings: []}
  - id: rule-is-broken
    input: {policy: *policy, metrics: {<<: *snapshot, metrics: {visits: 400, order_rate: 0.02}}}
    expected:
      status: completed
      findings:
        - {finding: FEW_ORDERS, severity: error, detail: {metric: order_rate, observed: 0.02}}
  - id: too-few-visits-to-tell
    input: {policy: *policy, metrics: {<<: *snapshot, metrics: {visits: 99, order_rate: 0.02}}}
    expected:
      status: completed
      findings:
        - {state: insufficient_data, reason: too_few_visits, detail: {metric: order_rate}}
  - id: undeclared-metric
    input: {policy: *policy, metrics: {<<: *snapshot, metrics: {visits: 400, refunds: 3}}}
    expected: {status: error, error: {code: UNKNOWN_METRIC_KEY}}
