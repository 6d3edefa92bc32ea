"""The code blocks in the skills themselves."""
