"""Running operators on files: planning, resume records, workers and the report."""
