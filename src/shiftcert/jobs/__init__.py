"""One package for each thing that a user can ask for. Each knows the order of its steps."""
