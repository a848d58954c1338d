"""The `python` kind."""
