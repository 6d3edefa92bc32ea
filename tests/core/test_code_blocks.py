import pytest

from skilljudge.core.code_blocks import code_blocks


@pytest.mark.parametrize(
    ("markdown", "language", "path"),
    [
        ("```ts\n// src/pay.ts\nlet a\n```", "ts", "src/pay.ts"),
        (
            "### 2. `src/lib.rs`\n\nIt holds the contract, which keeps a count.\n\n```rust,ignore\nfn a() {}\n```",
            "rust",
            "src/lib.rs",
        ),
        ("**Cargo.toml**\n~~~TOML\n[a]\n~~~", "toml", "Cargo.toml"),
        ('```js title="a.js"\nx\n```', "js", "a.js"),
        ("## Using Node.js\n```js\nx\n```", "js", None),
        ("## app.py\n```bash\npip install x\n```", "bash", None),
        ("```python\n# uses os.path\nx\n```", "python", None),
        ("1. Do\n\n   ```\n   x\n   ```", None, None),
    ],
)
def test_a_block_has_its_language_and_the_file_that_it_stands_for(markdown, language, path):
    assert [(block.language, block.path) for block in code_blocks(markdown)] == [(language, path)]


def test_a_longer_fence_holds_a_shorter_one_and_lines_are_counted():
    (block,) = code_blocks("Intro\n\n````md\n```py\nx\n```\n````\n", event=4)
    assert (block.code, block.line, block.event, block.lead_in) == ("```py\nx\n```\n", 3, 4, "Intro")
