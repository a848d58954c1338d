"""What happens when nobody decides: escalation, its pages, and the review of a use of break glass."""
