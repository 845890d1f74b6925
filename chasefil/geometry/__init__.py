"""Where the Sun lies on a grid of pixels, and how it turns."""
