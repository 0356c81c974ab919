"""The audit, which looks for wrong answers from the engine on random models. See docs/audit.md.

Each seed names one model (`generator`). The engine's answers for it are compared with its answers for the same model
written another way (`pairs`), and with fits of the estimator to finite sampled data (`fits`). The finite fits share no
code with the engine, so that a mistake is unlikely to be made on both sides.
"""
