"""Pictures and graphs of fitted models."""
