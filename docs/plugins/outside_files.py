"""A MkDocs hook that puts the README, the changelog and the example files into the site.

The pages link to those files as they lie in the repository. In the site they lie inside `docs`, its top folder.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
OUTSIDE = ["README.md", "CHANGELOG.md", "examples/*.*", "derive/catalogue/model-files/*.toml"]
LINK_START = r'(\]\(|src=")'


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for pattern in OUTSIDE:
        for path in sorted(ROOT.glob(pattern)):
            name = path.relative_to(ROOT).as_posix()
            files.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Links lose the step into `docs`, or the step out of it."""
    if page.file.src_dir == config.docs_dir:
        return re.sub(LINK_START + r"\.\./", r"\1", markdown)
    return re.sub(LINK_START + r"(\.\./)?docs/", r"\1\2", markdown)
