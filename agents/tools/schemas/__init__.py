"""The JSON Schema of a tool's arguments, as the operator writes it and as a model is shown it."""
