"""One module a toolchain. A `machine_checkable` string is offered to each group in turn, until one binds it."""

GROUPS = (
    ("declared",),
    ("typescript", "javascript", "python", "shell", "data"),
)
