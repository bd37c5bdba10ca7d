"""Checking out one commit of a project."""

import re
import tempfile
from functools import partial
from pathlib import Path

from opfarm_models.messages.builds import Checkout
from opfarm_workers.builds.commands import Commands
from opfarm_workers.execution import HostFaultError

_GIT_VARIABLES = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    # Or a partial clone of a shallow repository starts fetch after fetch, for ever.
    "GIT_NO_LAZY_FETCH": "1",
}
# Over SSH, a user name is no secret, and is needed.
_LOGIN = re.compile(r"(?:https?|ssh(?=://[^/@]*:.*@))://(?P<login>.+)@", re.IGNORECASE)
# A merge queue's branches hold pull requests that are not merged yet.
MERGE_QUEUES = "gh-readonly-queue/*"
_FIND_ON_A_BRANCH = (
    'git clone --quiet --bare --filter=tree:0 -- "$1" . 2> /dev/null'
    f' && git rev-list --exclude="{MERGE_QUEUES}" --branches --tags | grep -q "^$2"'
)


def check_out(checkout: Checkout, folder: Path, commands: Commands) -> None:
    """Fill a new folder with the commit, and lend it to the commands.

    Git runs as the worker's user, who has the host's credentials. None is left in the folder.
    A commit that can't be fetched is a `HostFaultError`: that says nothing about its code.
    """
    git = partial(run_git, commands, folder)

    def fetch(*what: str, depth: str) -> bool:
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", depth)
        return git("fetch", *options, "--", checkout.repository, *what)

    folder.mkdir(parents=True)
    origin = hide_login(checkout.repository, commands)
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
        raise HostFaultError(f"could not check out {checkout.commit}")
    commands.lend(folder)


def run_git(commands: Commands, folder: Path, verb: str, *arguments: str) -> bool:
    """Whether it succeeded. The log shows only the verb, since an argument may hold a login."""
    argv, shown = ["git", verb, *arguments], f"git {verb}"
    return not commands.run(argv, folder, _GIT_VARIABLES, trusted=True, shown_as=shown)


def hide_login(repository: str, commands: Commands) -> str:
    """Keep the URL's login out of the log. Gives the URL without it."""
    if not (found := _LOGIN.match(repository)):
        return repository
    commands.hide(found["login"].partition(":")[2] or f"{found['login']}@")
    return repository.replace(f"{found['login']}@", "", 1)


def is_on_a_branch(checkout: Checkout, folder: Path, commands: Commands) -> bool:
    """A forge also serves the commits of every fork, under the project's own address."""
    with tempfile.TemporaryDirectory(dir=folder) as clone:
        argv = ["/bin/sh", "-c", _FIND_ON_A_BRANCH, "sh", checkout.repository, checkout.commit]
        shown = "git rev-list --branches --tags"
        return not commands.run(argv, Path(clone), _GIT_VARIABLES, trusted=True, shown_as=shown)
