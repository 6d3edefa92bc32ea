"""Manifest bundles: skills that are tools, with mocks and expectations."""
