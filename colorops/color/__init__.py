"""Color spaces and conversions, and the look: a color mapping as a value, its application and its file formats."""
