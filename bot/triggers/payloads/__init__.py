"""Reads the alerts in what a monitoring service sent."""
