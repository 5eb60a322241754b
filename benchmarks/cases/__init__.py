"""One module for each group of cases. Peers are imported inside a case, so that listing needs none of them."""
