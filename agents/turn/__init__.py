"""What one turn is made of: its input and events, its prompts and attachments, and what is added to its answer."""
