"""The ways to say no to a request. Raising one rolls its transaction back."""

from http import HTTPStatus


class InvalidRequestError(Exception):
    status = HTTPStatus.UNPROCESSABLE_ENTITY

    def __init__(self, message: str, field: str | None = None, column: int | None = None) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.message = message
        self.field = field
        self.column = column


class UnauthorizedError(InvalidRequestError):
    status = HTTPStatus.UNAUTHORIZED


class ForbiddenError(InvalidRequestError):
    status = HTTPStatus.FORBIDDEN


class ConflictError(InvalidRequestError):
    status = HTTPStatus.CONFLICT


class TooLargeError(InvalidRequestError):
    status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE


class RateLimitError(InvalidRequestError):
    status = HTTPStatus.TOO_MANY_REQUESTS

    def __init__(self, message: str, retry_after: int = 10) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class UnavailableError(InvalidRequestError):
    status = HTTPStatus.SERVICE_UNAVAILABLE
