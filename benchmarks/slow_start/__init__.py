"""The whole catalog on a device whose runners take seconds to start, and cannot be forked."""
