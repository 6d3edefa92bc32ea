"""The `api` agent: a plain tool loop on a provider's SDK."""
