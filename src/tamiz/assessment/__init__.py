"""How far to trust a selection: nested validation, reasons and comparison."""
