"""The score step, its stored versions and its terminal output."""
