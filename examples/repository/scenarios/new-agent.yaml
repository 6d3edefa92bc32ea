repository: {source: ../.., ref: HEAD}
skills: find-the-place
query: I want to add another agent CLI. Where does it have to be listed?
checks:
  - {type: contains, value: agents/table.py}
