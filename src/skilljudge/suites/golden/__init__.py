"""Golden cases: a subject's output against the expected one."""
