"""Transcripts in one model, whatever wrote them."""
