"""The model providers' SDKs."""
