# Runs the scenarios with and without the skills. It costs money, so it starts only by hand.
name: skilljudge run

on:
  workflow_dispatch:
    inputs:
      scenarios:
        description: Ids or globs, separated by spaces. Empty for all.
        default: ""
      agent:
        description: NAME[:MODEL]
        default: [[ agent ]]
      judge:
        description: local, anthropic:MODEL, openai:MODEL, claude[:MODEL], codex[:MODEL] or none
        default: [[ judge ]]
      trials:
        description: Trials for each scenario and arm
        default: [[ trials ]]
      max_cost:
        description: Stop after this many dollars. Empty for no limit.
        default: ""

permissions:
  contents: read

concurrency: skilljudge-run

jobs:
  run:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    defaults:
      run:
        working-directory: [[ folder ]]
    # Inputs reach the shell only as variables, so no text in them can become a command.
    env:
      SCENARIOS: ${{ inputs.scenarios }}
      AGENT: ${{ inputs.agent }}
      JUDGE: ${{ inputs.judge }}
      TRIALS: ${{ inputs.trials }}
      MAX_COST: ${{ inputs.max_cost }}
    steps:
{% include "install.yml" %}
{% include "programs.yml" %}
      - name: Run the scenarios
{% include "keys.yml" %}
        run: |
          read -ra selected <<< "$SCENARIOS"
          skilljudge run --baseline --agent="$AGENT" --judge="$JUDGE" --trials="$TRIALS" \
            ${MAX_COST:+"--max-cost=$MAX_COST"} --out "$RUNNER_TEMP/run" -- "${selected[@]}"
      - name: Write the reports
        if: ${{ !cancelled() }}
        run: |
          [ -s "$RUNNER_TEMP/run/results.jsonl" ] || exit 0
          # The step above has given the verdict, so a gate's exit code (1 or 3) must not stop the other reports.
          report() { skilljudge report "$RUNNER_TEMP/run" "$@" || [ $? -ne 2 ]; }
          report --format markdown >> "$GITHUB_STEP_SUMMARY"
          report --format junit --output "$RUNNER_TEMP/run/junit.xml"
          report --format html
      - name: Keep the run, with its transcripts and reports
        if: ${{ always() }}
        uses: actions/upload-artifact@v4
        with:
          name: skilljudge-run
          path: ${{ runner.temp }}/run
