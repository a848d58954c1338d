"""The `search_web` kind."""
