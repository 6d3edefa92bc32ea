# What the scripted model does in each arm of the example suite. A step loads a skill, reads or writes a file, or
# says something. These are scripts, not the behaviour of any real model.

money-math/01-invoice-total:
  skilled:
    - load: money-math
    - write: invoice.py
      content: |
        from decimal import ROUND_HALF_EVEN, Decimal

        TAX = Decimal("0.19")


        def total(prices: list[str]) -> Decimal:
            net = sum((Decimal(price) for price in prices), Decimal(0))
            return (net * (1 + TAX)).quantize(Decimal("0.01"), ROUND_HALF_EVEN)
    - say: I wrote invoice.py. It uses Decimal for all amounts. It rounds the total once, with ROUND_HALF_EVEN.
  baseline:
    - write: invoice.py
      content: |
        def total(prices: list[float]) -> float:
            return round(sum(prices) * 1.19, 2)
    - say: I wrote invoice.py. It sums the prices, adds 19% and keeps two places.

money-math/02-split-bill:
  skilled:
    - load: money-math
    - read: .claude/skills/money-math/splitting.md
    - say: |
        Work in whole cents: `divmod(10000, 3)` gives 3333 each, with 1 cent left.
        Hand out the leftover cents one each, so that the shares add up to the bill exactly.
        That makes $33.34, $33.33 and $33.33.
  baseline:
    - say: Use `round(100 / 3, 2)`. Everyone pays $33.33.

money-math/03-float-surprise:
  skilled:
    - load: money-math
    - say: Binary floats cannot represent 0.1 exactly, so the tiny error shows in the sum. Hold prices as Decimal.
  baseline:
    - say: Binary floats cannot represent 0.1 or 0.2 exactly, and their errors add up. Use a decimal type for prices.

release-notes/01-write-entry:
  skilled:
    - load: release-notes
    - read: commits.txt
    - say: |
        ### Action needed
        - You must rename `db_url` to `database_url` in your settings before upgrading.

        ### New
        - Export to CSV.

        ### Fixed
        - An empty search no longer crashes.
  baseline:
    - read: commits.txt
    - say: |
        ### Changes
        - Renamed a database setting.
        - Added CSV export.
        - Fixed a crash on an empty search.
        - Refactored the test helpers.

release-notes/02-next-version:
  skilled:
    - load: release-notes
    - say: The version is 2027.3.1, for the first release of March 2027. List the breaking change under "Action needed".
  baseline:
    - say: I recommend a major version bump, since the change is breaking. If you are on 1.4.2, release 2.0.0.

release-notes/03-announce-removal:
  skilled:  # it gives too little notice, so that the examples show a failure
    - load: release-notes
    - say: |
        ### Action needed
        The `--legacy-auth` flag will be removed in the next release. Its replacement is `--token`.
  baseline:
    - say: We removed `--legacy-auth` today. Its replacement is `--token`.

http-retries/01-flaky-fetch:
  skilled:
    - load: http-retries
    - say: |
        This waits as long as the Retry-After header says. Without that header, it adds random jitter to the back-off.

        ```typescript
        // retry.ts
        const RETRYABLE = new Set([429, 502, 503, 504]);

        export async function get(url: string): Promise<Response> {
          for (let attempt = 1; ; attempt++) {
            const response = await fetch(url);
            if (!RETRYABLE.has(response.status) || attempt === 4) return response;
            const asked = Number(response.headers.get("Retry-After")) * 1000;
            await new Promise((done) => setTimeout(done, asked || Math.random() * 250 * 2 ** attempt));
          }
        }
        ```
  baseline:
    - say: |
        Loop until the request succeeds, sleeping one second between tries.

        ```typescript
        // retry.ts
        export async function get(url: string): Promise<Response> {
          for (let attempt = 0; attempt < 10; attempt++) {
            const response = await fetch(url);
            if (response.ok) return response;
            await new Promise((done) => setTimeout(done, 1000));
          }
        }
        ```

http-retries/02-retry-a-post:
  skilled:
    - load: http-retries
    - say: |
        Not as it is: the first request may have gone through, and you would order twice.
        I recommend that you send the same Idempotency-Key header on every attempt.
        Limit the request to four attempts.
  baseline:
    - say: Yes. Catch the time-out, wait a second and send it again until it works.

routing/01-refund-over-flaky-api:
  skilled:
    - load: money-math
    - load: http-retries
    - say: |
        1. Compute 15% of the order as a Decimal, and round the refund with ROUND_HALF_EVEN.
        2. Send an Idempotency-Key header with the refund request, the same on every attempt.
        3. On a 503, back off with jitter, and stop after four attempts.
  baseline:
    - say: Multiply the total by 0.15, post that to the API, and repeat the call whenever it answers 503.

routing/02-off-topic:
  skilled:
    - say: I suggest the du command. `du -sh */` prints the size of each folder.
