"""What is done to a tool's result before anyone reads it: decoding, picking fields, masking and the size limit."""
