"""The public functions of `numerics`. Each checks its arguments, and hands the work to a layer below.

Most take the same steps. `running` sets the time limit and any workers. `posed` derives the `Model`, and reads any
value `0+`, which asks for the limit as a parameter falls to 0. `require` refuses a task that the model cannot do.
"""
