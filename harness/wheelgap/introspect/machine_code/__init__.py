"""The closer reading that the gate needs: code, segments, symbols, and what loads each file."""
