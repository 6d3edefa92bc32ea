"""One module a toolchain. A `machine_checkable` string is offered to each group in turn, until one binds it."""

GROUPS = (
    ("declared",),
    ("cli_syntax",),
    ("typescript", "javascript", "rust", "pytest", "python", "shell", "data"),
)
