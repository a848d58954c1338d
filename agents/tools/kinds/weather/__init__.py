"""The `get_weather` kind."""
