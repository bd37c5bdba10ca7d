"""What the forges' APIs have in common."""

import re
from base64 import b64encode
from urllib.parse import unquote

from tests.support.listener import Reply

BOT = "farm-bot"


class RefusalError(Exception):
    def __init__(self, status, message):
        self.reply = Reply({"message": message}, status)


class Api:
    # Each `METHOD /path` pattern, and the name of the method that answers it.
    ROUTES: dict
    DEFAULT_PAGE_SIZE = 20
    MAX_COMMENT_CHARS = None
    CREATED = 201

    def __init__(self, forge):
        self.forge = forge
        self.login = BOT
        self.max_page_size = 100
        self.ignores_page_number = False

    def answer(self, call):
        request = f"{call.method} {call.path.removeprefix('/api')}"
        for pattern, method in self.ROUTES.items():
            if match := re.fullmatch(pattern, request):
                try:
                    reply = getattr(self, method)(call, *map(unquote, match.groups()))
                except RefusalError as refusal:
                    return refusal.reply
                return reply if isinstance(reply, Reply) else Reply(reply)
        return Reply({"message": "Not Found"}, 404)

    def page(self, call, items):
        size = min(int(one(call, "per_page", self.DEFAULT_PAGE_SIZE)), self.max_page_size)
        number = 1 if self.ignores_page_number else int(one(call, "page", 1))
        return items[size * (number - 1) : size * number]

    def pull(self, number):
        return found(self.forge.pulls, int(number))

    def resolve(self, ref):
        commit = self.forge.branches.get(ref, ref)
        found(self.forge.trees, commit)
        return commit

    def content(self, ref, path):
        data = found(self.forge.trees[self.resolve(ref)], path).encode()
        return {"size": len(data), "encoding": "base64", "content": b64encode(data).decode()}

    def comments_on(self, place):
        return [comment for comment in self.forge.comments if comment.place == place]

    def add_comment(self, call, place):
        self.forge.add_comment(place, self.login, self._comment_body(call))
        return Reply({"id": self.forge.comments[-1].id}, self.CREATED)

    def edit_comment(self, call, number):
        comment = found({each.id: each for each in self.forge.comments}, int(number))
        comment.body = self._comment_body(call)
        return {}

    def _comment_body(self, call):
        require(call.json, 400, "body")
        limit(call.json, 422, body=self.MAX_COMMENT_CHARS)
        return call.json["body"]


def one(call, name, default=None):
    return call.query.get(name, [default])[0]


def found(things, key):
    if key not in things:
        raise RefusalError(404, "Not Found")
    return things[key]


def require(fields, status, /, *names, **choices):
    for name in (*names, *choices):
        if not fields.get(name):
            raise RefusalError(status, f"{name} is missing")
    for name, values in choices.items():
        if fields[name] not in values:
            raise RefusalError(status, f"{name} does not have a valid value")


def limit(fields, status, **longest):
    for name, most in longest.items():
        if most and len(fields.get(name, "")) > most:
            raise RefusalError(status, f"{name} is too long (maximum is {most} characters)")
