"""What the pages ask of one station, under /api/stations/N."""
