"""The `command` kind."""
