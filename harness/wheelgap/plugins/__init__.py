"""The built-in plug-ins: what is known of libraries, projects and devices."""
