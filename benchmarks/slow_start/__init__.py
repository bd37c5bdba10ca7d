"""The whole catalog on a device whose runners take seconds to start, and cannot be forked.

The device is torch's CPU kernels, without those that torch itself gets wrong. The planted bugs are
in the float32 kernels of 55 ops, spread evenly over the catalog. With right kernels, the target is
1.3 times the run with a free start, plus one start. With wrong ones, the verdicts and causes must
be those that fresh runners give. Most starts then follow a crash, or confirm wrong answers.
"""
