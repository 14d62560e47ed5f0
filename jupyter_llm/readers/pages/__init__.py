"""Reading the pages of PDFs and scans, which hold only words at places. All of it runs in `worker`'s process."""
