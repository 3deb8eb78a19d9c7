"""What is kept on disk: images, models and history."""
