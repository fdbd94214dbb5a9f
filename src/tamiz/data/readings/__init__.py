"""How a table's rows depend on each other, as its evidence has it."""
