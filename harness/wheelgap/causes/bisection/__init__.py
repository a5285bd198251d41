"""Where the speed changes: a typed list of builds is walked whole, and a range is halved."""
