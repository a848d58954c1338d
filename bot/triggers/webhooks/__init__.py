"""Receives webhooks, and briefs the model on their alerts."""
