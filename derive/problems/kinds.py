"""The data models that a model file can name by `kind` in its `[data]` table.

Each entry is "module:class", for a subclass of `derive.problems.data.Data`. A new data model needs one line here.
"""

KINDS = {
    "mixture": "derive.problems.mixture:Mixture",
    "teacher": "derive.problems.teacher:Teacher",
    "linear": "derive.problems.linear:Linear",
    "response": "derive.problems.response:Response",
}
