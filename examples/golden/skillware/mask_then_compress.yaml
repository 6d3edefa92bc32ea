# skilljudge golden examples/golden/skillware/mask_then_compress.yaml \
#   --subject skillware:compliance/pii_masker --subject skillware:optimization/prompt_rewriter \
#   --map '{raw_text: $output.sanitized_text, compression_aggression: $input.level}'
#
# Personal data is masked, and the masked text is compressed. The masker's model is mocked.
match: subset
http:
  - method: POST
    url: http://ollama.test/api/generate
    json: {response: "Could you please send [PERSON_1] the invoice"}
_request: &request {text: Could you please send Ada the invoice, ollama_url: "http://ollama.test"}
cases:
  - id: the-tag-survives-and-the-filler-does-not
    input: {<<: *request, mode: mask, level: medium}
    expected: {compressed_text: "send [PERSON_1] the invoice"}
  - id: name-filler-and-article-all-go
    input: {<<: *request, mode: remove, level: high}
    expected: {compressed_text: send invoice}
