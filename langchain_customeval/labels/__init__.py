"""People's labels, and what rests on them."""
