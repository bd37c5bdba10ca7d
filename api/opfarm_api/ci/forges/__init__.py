"""The protocols of GitHub, GitLab, Gitee and GitCode. Nothing here knows of jobs."""
