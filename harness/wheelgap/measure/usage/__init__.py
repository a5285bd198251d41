"""The measures beside time: peak memory, growth of memory, and start-up."""
