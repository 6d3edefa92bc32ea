"""Tells the author of an agent skill whether the skill works, with proof."""
