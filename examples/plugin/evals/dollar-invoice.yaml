query: An invoice is for 250 US dollars. What do I enter?
skills: [currency-conversion]
checks:
  - {type: called, tool: rates__booking_rate, arguments: {currency: USD}}
  - {type: contains, value: "228.12"}
