# skilljudge golden examples/golden/skillware/pii_masker.yaml --subject skillware:compliance/pii_masker
#
# The skill asks a model on Ollama to tag personal data. That answer is mocked, so these cases test what each mode
# then does with the tags, and say nothing of the model.
match: subset
http:
  - method: POST
    url: http://ollama.test/api/generate
    json: {response: "Send [PERSON_1] the invoice"}
cases:
  - id: mask-keeps-the-tags
    input: {text: Send Ada the invoice, mode: mask, ollama_url: "http://ollama.test"}
    expected: {sanitized_text: "Send [PERSON_1] the invoice", metadata: {entity_count: 1}}
  - id: remove-leaves-no-trace
    input: {text: Send Ada the invoice, mode: remove, ollama_url: "http://ollama.test"}
    expected: {sanitized_text: Send the invoice}
