"""The report on the two papers compiles, and a run that fails leaves an earlier report whole."""

import re
import shutil

import pytest

from numerics.report import document


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.long
def test_the_report_compiles_with_every_part(run, tmp_path):
    result = run("report --features 20 --trials 2", tmp_path / "out")
    assert (result.status, result.out.strip()) == (0, str(tmp_path / "out" / "report.pdf"))
    assert (tmp_path / "out" / "report.pdf").read_bytes().startswith(b"%PDF")
    text = (tmp_path / "out" / "report.tex").read_text()
    for folder, least in (("figures", 8), ("tables", 10), ("derivations", 10)):
        names = re.findall(rf"{{{folder}/([\w-]+)}}", text)
        assert len(names) >= least and all(list((tmp_path / "out" / folder).glob(f"{name}.*")) for name in names)
    assert "3.700033456" in (tmp_path / "out" / "tables" / "threshold.tex").read_text()


def test_without_pdflatex_it_says_what_to_install(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(document, "_write_parts", lambda *arguments: "text")
    result = run("report", tmp_path)
    assert result.status == 0 and "texlive-latex-recommended" in result.err
    assert (tmp_path / "report.tex").exists() and not (tmp_path / "report.pdf").exists()


def test_a_failed_run_leaves_an_earlier_report_whole(run, tmp_path, monkeypatch):
    (tmp_path / "report.tex").write_text("earlier")
    monkeypatch.setattr(document, "_write_parts", lambda *arguments: 1 / 0)
    assert run("report", tmp_path).status == 4
    assert (tmp_path / "report.tex").read_text() == "earlier"
