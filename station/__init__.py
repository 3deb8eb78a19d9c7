"""Real-time camera inspection."""
