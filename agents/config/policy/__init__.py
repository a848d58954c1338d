"""Turns the rules, previews and titles in signoff.yaml into the policy that the gate applies."""
