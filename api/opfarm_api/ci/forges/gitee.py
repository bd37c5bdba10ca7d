"""The APIs of Gitee and GitCode, which follow GitHub's but have no commit status."""

from opfarm_api.ci.forges.github import GitHub, Tree
from opfarm_api.ci.forges.repository import CommitStatus, Diff, Head, Thread, TreeEntry
from opfarm_api.ci.forges.rest import MAX_TREE_PAGES, PAGE_SIZE


class Gitee(GitHub):
    PUBLIC_API = "https://gitee.com/api/v5"
    # It documents 300, and its users report 100.
    _MAX_COMPARED_FILES = 100

    def pull_request_diff(self, number: int, head: Head) -> Diff:
        """The pull request's own list has no pages, and is cut off as a comparison is."""
        return self.diff(head.branch, head.commit)

    def set_status(self, status: CommitStatus) -> None:
        """The comment stands for it."""

    def _thread(self, status: CommitStatus) -> Thread:
        if not status.pull_request:
            listing = f"{self._repo}/commits/{status.commit}/comments"
            return Thread(listing, "PATCH", f"{self._repo}/comments")
        pulls = f"{self._repo}/pulls"
        return Thread(f"{pulls}/{status.pull_request}/comments", "PATCH", f"{pulls}/comments")


class GitCode(Gitee):
    PUBLIC_API = "https://api.gitcode.com/api/v5"

    def tree(self, commit: str) -> list[TreeEntry] | None:
        """It may come in pages, with no count, so they are read until one adds nothing."""
        route, entries = f"{self._repo}/git/trees/{commit}", dict[str, TreeEntry]()
        for number in range(1, MAX_TREE_PAGES + 1):
            page = self._rest.get(Tree, route, recursive=1, per_page=PAGE_SIZE, page=number)
            if page.truncated:
                break
            if all(entry.path in entries for entry in page.tree):
                return list(entries.values())
            entries |= {entry.path: entry for entry in page.tree}
        return None
