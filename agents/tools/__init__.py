"""What all tools share, and in `kinds` the kinds of tool."""
