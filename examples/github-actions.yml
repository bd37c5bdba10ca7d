# Copy to .github/workflows/opfarm.yml. In the repository's settings, set:
#   the variable OPFARM_URL, which the runner must be able to reach
#   the variable OPFARM_PACKAGE: what pip installs opfarm from, such as git+https://...
#   the secret OPFARM_TOKEN, from `opfarm token create ci --right builds --right branches`
name: opfarm

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read

concurrency:
  group: opfarm-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  kernels:
    # A pull request from another repository gets no secrets. GitHub counts a skipped job as
    # passed, so if you take those, add a webhook and require its status.
    if: >-
      github.event_name != 'pull_request' ||
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    env:
      WHAT: --all --device npu # The ops and filters of `opfarm run`.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install opfarm
        run: pip install "$OPFARM_PACKAGE"
        env:
          OPFARM_PACKAGE: ${{ vars.OPFARM_PACKAGE }}
      - name: Build the wheel
        run: sh ci/build-wheel.sh # Your own script. It fills dist/.
      - name: Test it on the farm
        run: |
          branch="${GITHUB_BASE_REF:-$GITHUB_REF_NAME}"
          if [ -n "$QUEUED_FOR" ]; then # It may never be merged, so it runs as its pull request.
            branch="${QUEUED_FOR#refs/heads/}"
            entry="${GITHUB_REF_NAME##*/pr-}"
            PULL_REQUEST="${entry%%-*}"
          fi
          # shellcheck disable=SC2086
          opfarm run $WHAT --wheel dist/*.whl \
            --branch "$branch" --baseline "$branch" --commit "$GITHUB_SHA" \
            --committed-at "$COMMITTED_AT" \
            ${PULL_REQUEST:+--pull-request "$PULL_REQUEST"} \
            --junit opfarm.xml --markdown "$GITHUB_STEP_SUMMARY"
        env:
          OPFARM_URL: ${{ vars.OPFARM_URL }}
          OPFARM_TOKEN: ${{ secrets.OPFARM_TOKEN }}
          COMMITTED_AT: ${{ github.event.head_commit.timestamp }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          QUEUED_FOR: ${{ github.event.merge_group.base_ref }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: opfarm
          path: opfarm.xml
