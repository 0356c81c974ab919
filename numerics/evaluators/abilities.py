"""What a command can ask of a model."""

from enum import Enum


class Ability(Enum):
    """`purpose` names the request in a refusal, `remedy` says what works instead, and `commands` heads the manual."""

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
