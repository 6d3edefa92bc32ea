# Lints the skills and scenarios, compiles the skills' snippets and finds stale baselines. No model, no key.
name: skilljudge check

on:
  pull_request:
    paths:
{% for pattern in watched %}
      - [[ pattern ]]
{% endfor %}
      - ".github/workflows/skilljudge-check.yml"

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    defaults:
      run:
        working-directory: [[ folder ]]
    steps:
{% include "install.yml" %}
      - run: skilljudge check
