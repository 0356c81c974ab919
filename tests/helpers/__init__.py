"""What several test files share: reference solutions, models, paths, and programs that tests start."""
