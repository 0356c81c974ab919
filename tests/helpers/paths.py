"""The folders of the repository that tests read."""

from pathlib import Path

HELPERS = Path(__file__).parent
DATA = HELPERS.parent / "data"
ROOT = HELPERS.parent.parent
DOCS = ROOT / "docs"
EXAMPLES = ROOT / "examples"
