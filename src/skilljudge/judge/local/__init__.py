"""The local judge: a small entailment model that screens transcripts on this machine."""
