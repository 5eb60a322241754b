"""Which way each edge points, and how sure that is."""
