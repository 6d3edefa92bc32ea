query: Deploy the billing service.
user:
  answers:
    - {when: "(?i)which environment", say: Staging.}
checks:
  - {type: file_absent, file: "*", turn: 1, text: Asks before it writes anything}
  - {type: contains, file: deploy.yaml, value: staging}
