"""Plan, launch, grade and record: the only package that knows the whole flow."""
