"""Checking out one commit of a project."""

import re
from pathlib import Path

from opfarm_models.messages.builds import Checkout
from opfarm_workers.builds.commands import Commands
from opfarm_workers.execution import HostFaultError

_GIT_VARIABLES = {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}


def check_out(checkout: Checkout, folder: Path, commands: Commands) -> None:
    """Fill a new folder with the commit, and lend it to the commands.

    Git runs as the worker's user, who has the host's credentials. None is left in the folder.
    A commit that can't be fetched is a `HostFaultError`: that says nothing about its code.
    """

    def git(*arguments: str) -> bool:
        return not commands.run(["git", *arguments], folder, _GIT_VARIABLES, trusted=True)

    def fetch(*what: str, depth: str) -> bool:
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", depth)
        return git("fetch", *options, "--", checkout.repository, *what)

    folder.mkdir(parents=True)
    origin = re.sub(r"^(https?://)[^/]+@", r"\1", checkout.repository)
    try:
        fetched = (
            git("init", "--quiet")
            and git("remote", "add", "--", "origin", origin)
            # An abbreviated id, or an old server, needs every ref, pull requests included.
            and (
                fetch(checkout.commit, depth="--depth=1")
                or fetch("+refs/*:refs/remotes/origin/*", depth="--update-shallow")
            )
            and git("checkout", "--quiet", "--detach", f"{checkout.commit}^{{commit}}")
        )
    except FileNotFoundError:
        raise HostFaultError("git is not installed on this host") from None
    if not fetched:
        raise HostFaultError(f"could not check out {checkout.commit} from {origin}")
    commands.lend(folder)
