"""Tables: rows times seeds, and their reports."""
