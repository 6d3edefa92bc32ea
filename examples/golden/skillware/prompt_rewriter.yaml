# skilljudge golden examples/golden/skillware/prompt_rewriter.yaml --subject skillware:optimization/prompt_rewriter
#
# By its instructions, `low` drops only spacing, `medium` also filler, and `high` also articles and spare punctuation.
match: subset
cases:
  - id: low-drops-only-spacing
    input: {raw_text: "Please   sort\n\n\nthe list!", compression_aggression: low}
    expected: {compressed_text: Please sort the list!}
  - id: medium-drops-filler
    input: {raw_text: Could you please sort the list!, compression_aggression: medium}
    expected: {compressed_text: sort the list!}
  - id: high-drops-articles-and-punctuation
    input: {raw_text: Could you please sort the list!, compression_aggression: high}
    expected: {compressed_text: sort list}
