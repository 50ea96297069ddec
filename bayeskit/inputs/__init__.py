"""Users' tables and options, turned into checked arrays and labels."""
