"""The compiled executor: a graph becomes a program of operations, which one kernel interprets.

`plan` writes a step with `layers`, `connections` and `learning`. The operations are in `kernels`,
and `loops` makes one from any step or update function. Only `operations`, `program` and
`interpreter` handle addresses.
"""
