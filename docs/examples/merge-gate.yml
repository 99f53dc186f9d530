# Passes only when a verified job ran the guard on the pull request's head.
# Copy it to .github/workflows/, make it a required check, and set:
#
#   variable KIWI_API_URL        the control plane
#   variable COUNTERSIGN_REPO    the GitHub repository that holds Countersign's source
#   variable COUNTERSIGN_COMMIT  the commit of it to build
#   variable COUNTERSIGN_ORG     your org's id
#   variable COUNTERSIGN_KEYS    the text of /.well-known/kiwi-signing-keys.json
#   variable COUNTERSIGN_GUARD   the guard, exactly as `countersign run` is given it
#
# It stores no secret. An admin lets it read with
# `countersign org trust github --repo OWNER/NAME --repo-id N`.
# It is linted, and has not run on GitHub.
#
# With pull_request_target, GitHub does not take this file from the pull request,
# so neither it nor the variables are the author's to edit. That trigger also has
# the repository's identity: never add a step that checks out or runs the pull
# request's files.
name: Merge gate

on:
  pull_request_target:
    types: [opened, reopened, synchronize]

permissions:
  contents: read
  id-token: write

jobs:
  countersign:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      # Left empty, either would make the next step build something else.
      - name: Require the source's pins
        env:
          COUNTERSIGN_REPO: ${{ vars.COUNTERSIGN_REPO }}
          COUNTERSIGN_COMMIT: ${{ vars.COUNTERSIGN_COMMIT }}
        run: |
          : "${COUNTERSIGN_REPO:?}" "${COUNTERSIGN_COMMIT:?}"
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.COUNTERSIGN_REPO }}
          ref: ${{ vars.COUNTERSIGN_COMMIT }}
          path: countersign
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: countersign/go.mod
          cache: false
      - name: Build Countersign
        working-directory: countersign
        run: go build -o "$RUNNER_TEMP/countersign" ./daemon/cmd/countersign

      # The head itself, not GitHub's trial merge, and its base, into a repository with no work tree.
      - name: Fetch the pull request's head
        env:
          GH_TOKEN: ${{ github.token }}
          BASE_SHA: ${{ github.event.pull_request.base.sha }}
          HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        run: |
          git init --quiet --bare head.git
          git -C head.git -c credential.helper='!gh auth git-credential' \
            fetch --quiet --no-tags "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$BASE_SHA" "$HEAD_SHA"

      - name: Check it
        working-directory: head.git
        env:
          KIWI_API_URL: ${{ vars.KIWI_API_URL }}
          ORG: ${{ vars.COUNTERSIGN_ORG }}
          KEYS: ${{ vars.COUNTERSIGN_KEYS }}
          GUARD: ${{ vars.COUNTERSIGN_GUARD }}
          BASE_SHA: ${{ github.event.pull_request.base.sha }}
          HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        run: |
          printf '%s' "$KEYS" >"$RUNNER_TEMP/keys.json"
          "$RUNNER_TEMP/countersign" check "$HEAD_SHA" --base "$BASE_SHA" \
            --keys "$RUNNER_TEMP/keys.json" --org "$ORG" --guard "$GUARD"
