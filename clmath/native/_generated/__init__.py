"""The function tables that `python -m generator` writes."""
