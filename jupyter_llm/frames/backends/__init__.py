"""Where a plan runs: in this process for pandas and Polars, or in the partitions of Spark."""
