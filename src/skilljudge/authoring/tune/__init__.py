"""`tune`: a better description, chosen on some queries and proved on others."""
