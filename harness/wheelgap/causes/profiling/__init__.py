"""What a running process has loaded, and in which library and function its time goes."""
