"""What gated samples say about another one: each event's chance of each gate and population."""
