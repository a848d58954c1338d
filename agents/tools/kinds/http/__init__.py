"""The `http` kind."""
