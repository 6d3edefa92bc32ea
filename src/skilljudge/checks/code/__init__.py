"""Generated code, graded by its own toolchain."""
