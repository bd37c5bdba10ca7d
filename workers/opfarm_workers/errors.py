"""Reasons why a worker can't go on. No retry fixes them."""


class SetupError(Exception):
    """The worker can't start as it is set up. The message says what to change."""


class TokenRefusedError(Exception):
    """The farm does not accept the worker's token."""
