"""Reading and writing images with their profiles and metadata, and finding them on disk."""
