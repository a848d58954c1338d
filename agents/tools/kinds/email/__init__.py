"""The `send_email` kind."""
