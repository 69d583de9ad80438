"""Using saved models."""
