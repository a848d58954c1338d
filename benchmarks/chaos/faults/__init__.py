"""Which faults a run has, and how each is injected."""
