"""Heat and mass balances of a furnace, and what-if calculations based on them."""
