"""What explaining needs for the measures beside time: growth, peak memory and start-up."""
