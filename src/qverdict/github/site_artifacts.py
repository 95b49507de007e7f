"""`github prune`: keeps one copy of the site among a repository's artifacts, whose storage is paid by the hour."""

import os

import msgspec

from qverdict.github.github_client import GitHubClient, GitHubError
from qverdict.workspace.workflow_files import SITE_ARTIFACT


class _WorkflowRun(msgspec.Struct):
    id: int | None = None


class _Artifact(msgspec.Struct):
    id: int
    name: str
    expired: bool = False
    workflow_run: _WorkflowRun | None = None

    @property
    def run(self) -> int:
        return (self.workflow_run and self.workflow_run.id) or 0


class _Page(msgspec.Struct):
    artifacts: list[_Artifact]


def delete_older_sites(api: GitHubClient) -> list[int]:
    """Those from before this run's own. Returns the ids of what it deleted.

    Where its upload failed, as it does once the storage is full, the newest of the others is kept in its place.
    """
    pages = api.whole_pages(f"actions/artifacts?name={SITE_ARTIFACT}", _Page)
    sites = [found for page in pages for found in page.artifacts if found.name == SITE_ARTIFACT and not found.expired]
    runs = {str(site.run): site.run for site in sites}
    kept = runs.get(os.environ.get("GITHUB_RUN_ID", "")) or max(runs.values(), default=0)
    older = [site.id for site in sites if site.run < kept]
    for number in older:
        try:
            api.call("DELETE", f"actions/artifacts/{number}", type(None))
        except GitHubError as error:
            if error.status != 404:
                raise
    return older
