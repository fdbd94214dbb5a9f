"""The rankings that score a column's table of MDL bins against the classes."""
