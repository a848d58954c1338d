"""What the people in Slack read, type and click."""
