"""What the app may do: its scopes, and the short-lived tokens that Slack hands it."""
