"""The pages of a store, and the server that shows them."""
