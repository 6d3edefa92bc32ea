# Compares a pull request's skills with those of its base branch, and says in one comment what got worse.
# It spends up to MAX_COST dollars a push. A fork's pull request gets no secrets, so this job leaves it out.
name: skilljudge compare

on:
  pull_request:
    paths:
      - [[ watched[0] ]]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: skilljudge-compare-${{ github.event.pull_request.number }}

jobs:
  compare:
    if: ${{ github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    defaults:
      run:
        working-directory: [[ folder ]]
    env:
      AGENT: [[ agent ]]
      JUDGE: [[ judge ]]
      MAX_COST: [[ max_cost ]]
    steps:
{% include "install.yml" %}
{% include "programs.yml" %}
      - name: Restore the base branch's trials
        uses: actions/cache/restore@v4
        with:
          path: [[ kept ]]
          key: skilljudge-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: skilljudge-
      - name: Compare with the base branch
{% include "keys.yml" %}
        # The checkout is the pull request merged into its base, which is therefore its first parent.
        run: skilljudge run --against=HEAD^1 --agent="$AGENT" --judge="$JUDGE" --max-cost="$MAX_COST" --out "$RUNNER_TEMP/run"
      - name: Keep the base branch's trials
        if: ${{ always() }}
        uses: actions/cache/save@v4
        with:
          path: [[ kept ]]
          key: skilljudge-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Write the reports
        if: ${{ !cancelled() }}
        run: |
          comment="$RUNNER_TEMP/comment.md"
          if [ -s "$RUNNER_TEMP/run/results.jsonl" ]; then
            skilljudge report "$RUNNER_TEMP/run" --format markdown > "$comment" || [ $? -ne 2 ]
            skilljudge report "$RUNNER_TEMP/run" --format html || [ $? -ne 2 ]
          else
            echo "skilljudge compared nothing. The job's log says why." > "$comment"
          fi
      - name: Write or update the comment
        if: ${{ !cancelled() }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          python -I - <<'PYTHON'
          import itertools, json, os, pathlib, urllib.request

          MARK, env = "<!-- skilljudge compare -->", os.environ

          def call(method, path, body=None):
              url = f"{env['GITHUB_API_URL']}/repos/{env['GITHUB_REPOSITORY']}/issues/{path}"
              headers = {"Authorization": f"Bearer {env['GITHUB_TOKEN']}", "Content-Type": "application/json"}
              data = body and json.dumps({"body": body}).encode()
              with urllib.request.urlopen(urllib.request.Request(url, data, headers, method=method), timeout=60) as reply:
                  return json.load(reply)

          pages = (call("GET", f"{env['NUMBER']}/comments?per_page=100&page={page}") for page in itertools.count(1))
          comments = itertools.chain.from_iterable(itertools.takewhile(bool, pages))
          ours = next((c for c in comments if c["user"]["type"] == "Bot" and c["body"].startswith(MARK)), None)
          text = MARK + "\n" + pathlib.Path(env["RUNNER_TEMP"], "comment.md").read_text(encoding="utf-8")
          if ours:
              call("PATCH", f"comments/{ours['id']}", text)
          else:
              call("POST", f"{env['NUMBER']}/comments", text)
          PYTHON
      - name: Keep the run, with its transcripts and reports
        if: ${{ always() }}
        uses: actions/upload-artifact@v4
        with:
          name: skilljudge-compare
          path: ${{ runner.temp }}/run
