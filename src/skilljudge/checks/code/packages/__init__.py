"""The packages that generated code imports: which may be installed, and installing them once."""
