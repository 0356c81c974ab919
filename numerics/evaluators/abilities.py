"""What a command can ask of a model, beyond its values in float64.

Not every model can serve every command. One that is solved only in float64 has no proof, and one whose file only lists
equations has no estimator to simulate. Each evaluator lists the abilities that it lacks, and a command calls `require`
before any work. The refusals and the manual's table of models against commands are both written from this list.
"""

from enum import Enum


class Ability(Enum):
    """One thing that a command may need.

    `purpose` names it in a refusal, and `remedy` says what works instead. `commands` heads its column in the manual.
    """

    DIGITS = ("more digits", "ask for fewer", "any `--digits`")
    PROOF = ("a proof of the digits", "leave out --certify", "`--certify`")
    CLAIMS = ("a proof of a claim", "use table to see the values", "`verify`")
    FORMULAS = ("a formula", "use solve, table or show --theorem", "`formula`, `optimize --exact`")
    SERIES = ("an expansion", "use table to see the values close to the point", "`expand`")
    EXPORT = ("an exported solver", "use table to save its values", "`export`")
    SIMULATION = ("a simulation", "simulate an estimator's model", "`simulate`")
    LIMIT = ("the limit 0+", "give a small value, or use derive expand", "`0+`")

    def __init__(self, purpose: str, remedy: str, commands: str) -> None:
        self.purpose = purpose
        self.remedy = remedy
        self.commands = commands
