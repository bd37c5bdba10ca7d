# Add to .gitlab-ci.yml. In the project's CI/CD variables, set:
#   OPFARM_URL, which the runner must be able to reach
#   OPFARM_PACKAGE: what pip installs opfarm from, such as git+https://...
#   OPFARM_TOKEN (masked), from `opfarm token create ci --right builds --right branches`
# A fork's merge request runs in the fork, lacks these variables and fails. A webhook can test those.
kernels:
  image: python:3.12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    WHAT: --all --device npu # The ops and filters of `opfarm run`.
  before_script:
    - pip install "$OPFARM_PACKAGE"
  script:
    - sh ci/build-wheel.sh # Your own script. It fills dist/.
    - branch="${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_COMMIT_REF_NAME}"
    - >-
      opfarm run $WHAT --wheel dist/*.whl
      --branch "$branch" --baseline "$branch" --commit "$CI_COMMIT_SHA"
      --committed-at "$CI_COMMIT_TIMESTAMP"
      ${CI_MERGE_REQUEST_IID:+--pull-request "$CI_MERGE_REQUEST_IID"}
      --junit opfarm.xml
  artifacts:
    when: always
    reports:
      junit: opfarm.xml
