"""From a model file to a short paper, with no number or formula typed by hand. The PDF needs pdflatex.

Usage: python short_paper.py [MODEL.toml [name=value ...]]

The model has the parameters delta and lambda. Any other that has no default is given a value.
"""

import shutil
import subprocess
import sys
from decimal import ROUND_UP, Context
from pathlib import Path

import derive
import numerics
from derive.formulas.printing import escape_latex

PAPER = r"""\documentclass{article}
\usepackage[margin=2.4cm]{geometry}
\usepackage{amsmath,amssymb,booktabs,graphicx}
\input{numbers}
\title{TITLE}\author{}\date{}
\begin{document}
\maketitle
\section{The limit}
\input{theorem}
\section{Many samples}
\input{expansion}
\section{Against finite fits}
At $\lambda = 1$, four times as many samples take the OUTPUT from \limitMACRO{1} to \limitMACRO{4}. Fits to sampled
data give \limitMACROSimulation{1} and \limitMACROSimulation{4} (Table~\ref{tab:fits}). Figure~\ref{fig:map} varies the
penalty too.
\input{table}
\begin{figure}[htbp]\centering\includegraphics{map}
\caption{The OUTPUT against the sample size and the penalty.}\label{fig:map}\end{figure}
\section{A proved bound}
This holds for the limit at every point of the range, by ball arithmetic. Its certificate is \texttt{claim.json}.
\begin{center}\input{claim}\end{center}
\end{document}
"""

arguments = sys.argv[1:] if __name__ == "__main__" else []
model = derive.load(arguments[0] if arguments else Path(__file__).with_name("smooth-hinge.toml"))
given = dict(word.split("=") for word in arguments[1:])
output = "error" if "error" in model.outputs else "mse"
fixed = {**given, "lambda": 1}

grid = numerics.tabulate(model, {"delta": "0.5:16:40:log", **given, "lambda": "0.01:100:40:log"})
grid.plot("map.pdf", columns=output, width="10cm", font_size=10)
fits = numerics.tabulate(model, {"delta": "0.5,1,2,4,8", **fixed}).simulate(features=150, trials=10)
style = {"columns": [output, "rho"], "digits": 4}
caption = r"The limit at $\lambda = 1$, beside ten fits with $p = 150$: their mean and its standard error."

worst = numerics.sweep(model, {"delta": "2:3:5", **fixed})[output].max()
bound = Context(prec=2, rounding=ROUND_UP).create_decimal(1.02 * worst)
claim = numerics.verify(model, f"{output} < {bound}", {"delta": "2..3", **fixed})
if not claim:
    sys.exit(f"The claim is {claim.verdict}: {claim.message}")
claim.save_certificate("claim.json")

paper = PAPER.replace("OUTPUT", "error" if output == "error" else "mean square error")
files = {
    "theorem": numerics.show(model, format="latex", theorem=True),
    "expansion": numerics.expand(model, output, "delta=inf", fixed, digits=6).to_latex(),
    "table": fits.to_latex(**style, caption=caption, label="tab:fits", math=True, table_width="page"),
    "numbers": fits.to_macros("limit", **style),
    "claim": claim.to_latex(),
    "paper": paper.replace("MACRO", output.capitalize()).replace("TITLE", escape_latex(model.title)),
}
for name, latex in files.items():
    Path(f"{name}.tex").write_text(latex, encoding="utf-8")
for _ in range(2 if shutil.which("pdflatex") else 0):  # the second pass fills in the references
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], input=b"", capture_output=True, check=True)
print(f"Wrote paper.{'pdf' if Path('paper.pdf').exists() else 'tex'}, which proves {claim.claim}.")
