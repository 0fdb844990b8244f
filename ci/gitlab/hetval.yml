# Include this from .gitlab-ci.yml. It validates what a merge request changed; on a tag, it
# validates the whole matrix and publishes the files that passed.

variables:
  HETVAL_SOURCE: "" # where pip finds hetval: a folder, or git+URL@COMMIT
  HETVAL_RECIPES: recipes
  HETVAL_COVER: "" # `pairs`: on merge requests, only cover every pair of axis values
  HETVAL_CHANNEL: "" # the channel whose releases the new packages are compared with
  HETVAL_UPLOAD_WITH: "" # your uploader, with {} for the file; nothing is published without it

.hetval:
  image: python:3.12
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_TAG
  before_script:
    - pip install --quiet "${HETVAL_SOURCE:?set it to where pip finds hetval}"

.hetval-recipes:
  extends: .hetval
  variables:
    GIT_DEPTH: "0"
  before_script:
    - pip install --quiet "${HETVAL_SOURCE:?set it to where pip finds hetval}"
    # The runner writes the job's token into the URLs of the checkout and its submodules, or of a
    # file that they include from the folder beside it. A token that remains stops the job.
    - |
      for folder in .git "$PWD.tmp"; do
        if [ -d "$folder" ]; then
          find "$folder" -type f \( -name config -o -name '*conf' \) \
            -exec sed -i 's|//gitlab-ci-token:[^@/]*@|//|g' {} +
        fi
      done
      case $(git config --list) in *"${CI_JOB_TOKEN:-no job token}"*)
        echo "git's configuration still holds the job's token" >&2
        exit 2
      esac
    # GitLab gives every job these, and HETVAL_SOURCE may hold one. Recipes have no use for them.
    - unset CI_JOB_TOKEN CI_REPOSITORY_URL CI_REGISTRY_PASSWORD CI_DEPENDENCY_PROXY_PASSWORD
      CI_DEPLOY_PASSWORD HETVAL_SOURCE
    - BASE=${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}
    - COVER=${BASE:+$HETVAL_COVER}

# Shows early what would be built. Findings are left to the merged report.
hetval-plan:
  extends: .hetval-recipes
  needs: []
  script:
    - hetval matrix "$HETVAL_RECIPES" ${BASE:+--changed-since "$BASE"} ${COVER:+--cover "$COVER"}
      || test $? -ne 2

hetval-shard:
  extends: .hetval-recipes
  needs: [hetval-plan]
  parallel: 4
  script:
    - hetval validate "$HETVAL_RECIPES" ${BASE:+--changed-since "$BASE"} ${COVER:+--cover "$COVER"}
      ${HETVAL_CHANNEL:+--against "$HETVAL_CHANNEL"}
      --shard "${CI_NODE_INDEX:-1}/$CI_NODE_TOTAL" --out "hetval-shards/${CI_NODE_INDEX:-1}"
  allow_failure: true # hetval-merge gives the verdict, and a missing shard can't pass
  artifacts:
    when: always
    paths: [hetval-shards/]

hetval-merge:
  extends: .hetval-recipes
  needs: [hetval-shard]
  script:
    - hetval merge hetval-shards/* --out hetval-run || test $? -ne 2
    - hetval report hetval-run --format junit > hetval.xml || test $? -ne 2
    - hetval report hetval-run --format markdown > hetval.md || test $? -ne 2
    - hetval report hetval-run --format html > hetval.html # its exit status is the verdict
  artifacts:
    when: always
    expose_as: hetval report
    paths: [hetval.html, hetval.md, hetval-run/]
    reports:
      junit: hetval.xml

# Keep the uploader's secret in a protected variable, scoped to the environment `release`.
# This job verifies and uploads files, and runs nothing from them.
hetval-publish:
  extends: .hetval
  stage: deploy
  needs: [hetval-merge]
  rules:
    - if: $CI_COMMIT_TAG && $HETVAL_UPLOAD_WITH
  environment: release
  script:
    - hetval publish hetval-run --upload-with "$HETVAL_UPLOAD_WITH"
