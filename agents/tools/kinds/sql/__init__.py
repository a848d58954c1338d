"""The `sql` kind."""
