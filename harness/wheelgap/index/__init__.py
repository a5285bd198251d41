"""Published packages, found and fetched as pip would with the user's settings."""
