"""Data files for a test to read."""


def saved(tmp_path, text):
    """The path of a CSV file that holds this text."""
    path = tmp_path / "table.csv"
    path.write_text(text)
    return path
