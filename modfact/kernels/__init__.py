"""Networks' arithmetic as compiled loops for the CPU. Each has a plain twin, and equals it."""
