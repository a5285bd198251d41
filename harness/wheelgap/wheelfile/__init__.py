"""Wheels as archives: reading them within limits, and their .dist-info folder."""
