"""CSV files and workbooks, read by rows as their own program shows them."""
