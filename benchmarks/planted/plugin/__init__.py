"""Bugs of hardware back ends, planted in the kernels of a real Paddle plug-in device.

Each is looked for at `standard`, and then at `thorough`. As a control, each failure with no bug
switched on must be one that Paddle has on the CPU too. The kinds `optimizers`, `attention` and
`random generators` were written together with their ops' cases, and the others without a look at
them. Infinities in guard bands, and one square matrix as two arguments, were added to the cases
for two of those bugs.
"""
