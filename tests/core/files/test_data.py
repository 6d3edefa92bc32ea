import gzip
from pathlib import Path

import pytest

from skilljudge.core.errors import InputError
from skilljudge.core.files.data import (
    parse_json,
    parse_toml,
    parse_yaml,
    read_data,
    read_document,
    read_page,
    read_rows,
)

FILE = Path("file")


def saved(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def error_of(name, content):
    with pytest.raises(InputError) as raised:
        read_rows(saved(name, content))
    return str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.json", '[{"q": "café"}]\r\n'), ("a.yaml", "- q: café\r\n"), ("a.csv", "q\r\ncafé\r\n")],
)
def test_every_encoding_reads_the_same(name, text, encoding):
    assert read_rows(saved(name, text.encode(encoding))) == [{"q": "café"}]


@pytest.mark.parametrize(
    ("query", "encoding"),
    [
        *(("生成报告", "gbk"), ("請求書を作ってください", "shift_jis"), ("결제 페이지를 만들어 주세요", "euc-kr")),
        *(("São Paulo, ação", "cp1252"), ("20 °C", "cp1252"), ("Costs 5 €", "utf-8"), ("plain", "utf-16-be")),
    ],
)
def test_a_few_words_among_english_keys_are_read_in_their_encoding(query, encoding):
    text = f"query: {query}\nexpected_behavior:\n" + "  - Writes the report and says where it is\n" * 20
    assert read_data(saved("a.yaml", text.encode(encoding)))["query"] == query


def test_stray_byte_costs_no_other_character():
    assert read_data(saved("a.yaml", "q: café 你好 ".encode() + b"\xff\n")) == {"q": "café 你好 \ufffd"}


def test_gzipped_file_is_read_by_its_inner_extension():
    assert read_rows(saved("a.csv.gz", gzip.compress(b"a,b\n1,2\n"))) == [{"a": "1", "b": "2"}]


def test_comments_and_trailing_commas_go_but_strings_that_look_like_them_stay():
    text = '// why\n{"a": ["http://x/*y*/", "b,]", /* c */], # d\n"e": "\\"//",}'
    assert parse_json(text, FILE) == {"a": ["http://x/*y*/", "b,]"], "e": '"//'}


def test_half_a_surrogate_pair_becomes_text_that_can_be_saved():
    assert parse_json('["\\ud83d", "\\ud83d\\ude00"]', FILE) == ["\ufffd", "😀"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{\n// note\n"a": 1\n"b": 2}', "a.json:4: not valid JSON: expecting ','"),
        ("a.json", '{"a": [1,\n', "ends too early"),
        ("a.json", "{\n“a”: 1}", "a.json:2: not valid JSON: found “"),
        ("a.json", '{"x": {"a": 0},\n"a": 1,\n"a": 2}', 'a.json:3: the key "a" is given twice'),
        ("a.json", "[" + "1" * 5000 + "]", "number that is too long"),
        ("a.jsonl", '{"a": 1}\n\n{"a": }\n', "a.jsonl:3:"),
        ("a.jsonl", '{"a": 1}\n\n7\n', "a.jsonl:3: row 2 should be an object"),
        ("a.yaml", "a: 1\na: 2\n", 'a.yaml:2: the key "a" is given twice'),
        ("a.yaml", "a:\n\t- b\n", "a.yaml:2: not valid YAML: a tab"),
        ("a.yaml", "a: [b, c\nd: e\n", "not valid YAML"),
        ("a.yaml", "query: hi\n  negative: true\n", "a.yaml:2: not valid YAML"),
        ("a.yaml", "a: b\nc: \x01\n", "a.yaml:2: not valid YAML: it holds a control character"),
        ("a.csv", 'a,b\n1,"open\n2,3\n', "a.csv:2: not valid CSV"),
        ("a.csv", "a,b\n1,2\n1,two, three\n", "a.csv:3: 3 cells under 2 columns"),
        ("a.csv", "a,A\n1,2\n", 'the column "a" is there twice'),
    ],
)
def test_error_names_the_line_and_the_cause(name, text, message):
    assert message in error_of(name, text)


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
@pytest.mark.parametrize("depth", [102, 200_000])
def test_deep_nesting_is_refused(name, depth):
    assert "limit of 100 levels" in error_of(name, "[" * depth + "]" * depth)


def test_aliases_work_until_they_become_a_bomb():
    assert parse_yaml("a: &x {k: 1}\nb: {<<: *x, l: 2}", FILE)["b"] == {"k": 1, "l": 2}
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 30)]
    assert "aliases add more than the limit" in error_of("a.yaml", "\n".join(["a0: &a0 []", *levels]))
    assert "names nothing that ends before it" in error_of("a.yaml", "a: &a [*a]")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("k: Use when: it rains", "Use when: it rains"),
        ("k: Use it\n  for two things: this", "Use it for two things: this"),
        ("k: [file] [mode]", "[file] [mode]"),
        ("k: `tsc` passes", "`tsc` passes"),
        ('k: "use client" is there', '"use client" is there'),
        ("k:\n  - `a` first\n  - *b* next", ["`a` first", "*b* next"]),
        ("k: a\u2028b", "a\u2028b"),
        ("k: [no, 01, 2026-01-31, 1:30, 12, 0.5, true]", ["no", "01", "2026-01-31", "1:30", 12, 0.5, True]),
        ("k: {id: 1.10}", {"id": "1.10"}),
        ("k: !!python/name:os.system x", "x"),
    ],
)
def test_yaml_values_are_what_was_typed(text, value):
    assert parse_yaml(text, FILE) == {"k": value}


@pytest.mark.parametrize(
    "text",
    [
        'ID,Expected Output\n1,"a, b; c"\n',
        'id;expected_output\n1;"a, b; c"\n',
        "id\texpected_output\n1\ta, b; c\n",
        'sep=;\nid;expected_output\n1;"a, b; c"',
        'Our cases,,\n,,\n id , expected output,\n\n1,"a, b; c",\n,,\n',
    ],
)
def test_csv_reads_as_spreadsheets_save_it(text):
    assert read_rows(saved("a.csv", text)) == [{"id": "1", "expected_output": "a, b; c"}]


def test_several_documents_are_a_list():
    assert read_data(saved("a.yaml", "---\na: 1\n---\na: 2\n---\n")) == [{"a": 1}, {"a": 2}]


def test_document_finds_the_line_of_a_nested_key():
    text = '// c\n{\n\t"a": [\n\t\t{"b": "\\ud83d\\ude00"},\n\t\t{\n\t\t"b": 2,}\n]}'
    assert read_document(saved("a.json", text)).line(["a", 1, "b"]) == 6


def test_frontmatter_ends_at_a_whole_line_and_keeps_line_numbers():
    page = read_page(saved("a.md", "\ufeff---\r\na: x --- y\r\nb: 2\r\n---\r\nbody\r\n---\r\n"))
    assert (page.header.data, page.body, page.body_line) == ({"a": "x --- y", "b": 2}, "body\n---\n", 5)
    assert page.header.line(["b"]) == 3


def test_toml_that_was_pasted_is_read_or_its_cause_is_named():
    assert parse_toml("```toml\ntrials = 3\n```\n", FILE) == {"trials": 3}
    with pytest.raises(InputError, match="file:2: not valid TOML: this line holds a no-break space"):
        parse_toml("a = 1\ntrials =\xa03\n", FILE)
