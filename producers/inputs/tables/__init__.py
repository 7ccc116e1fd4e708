"""A user's own tables: CSV and its kin, JSON lines, and data frames."""
