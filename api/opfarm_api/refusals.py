"""The ways to say no to a request. Raising one rolls its transaction back."""

from http import HTTPStatus


class RefusalError(Exception):
    status = HTTPStatus.UNPROCESSABLE_ENTITY

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.message = message
        self.field = field


class UnauthorizedError(RefusalError):
    status = HTTPStatus.UNAUTHORIZED


class ForbiddenError(RefusalError):
    status = HTTPStatus.FORBIDDEN


class ConflictError(RefusalError):
    status = HTTPStatus.CONFLICT


class TooLargeError(RefusalError):
    status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE


class TooOftenError(RefusalError):
    status = HTTPStatus.TOO_MANY_REQUESTS


class UnavailableError(RefusalError):
    status = HTTPStatus.SERVICE_UNAVAILABLE
