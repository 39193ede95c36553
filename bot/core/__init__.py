"""The rules of conversations, calls and votes. Nothing here does I/O or reads a clock."""
