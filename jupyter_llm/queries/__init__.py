"""Questions about a table: from words to a query, and from that to a computed value."""
