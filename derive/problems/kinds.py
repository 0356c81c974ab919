"""The data models, by their `kind` in a model file."""

KINDS = {
    "mixture": "derive.problems.mixture:Mixture",
    "teacher": "derive.problems.teacher:Teacher",
    "linear": "derive.problems.linear:Linear",
    "response": "derive.problems.response:Response",
}
