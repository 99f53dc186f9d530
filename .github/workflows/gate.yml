# Countersign's gate. It tests a pull request's head in the sandbox, judges its commits, and seals the verdict.
# `countersign init --gate` copies it into a repository; docs/ci.md has the set-up.
#
# Whoever can change this file can sign for the repository, so call it at a protected ref. A pull
# request can call it too, so no input or variable may choose a command, the archive or the runner.
name: Countersign gate

on:
  workflow_call:
    inputs:
      test:
        description: Run the base's guard on the head. Without it, another host of gate.fleets must have
        type: boolean
        default: true
      report-only:
        description: Report problems without failing. The sealed verdict says so
        type: boolean
        default: false

env:
  # A release archive for linux/amd64.
  ARCHIVE_URL: ""
  ARCHIVE_SHA256: ""

defaults:
  run:
    shell: bash

jobs:
  # This job has no `if`, since GitHub counts a skipped check as a pass.
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      id-token: write
    steps:
      - name: Require a pull request and an identity
        env:
          DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
          BASE_BRANCH: ${{ github.event.pull_request.base.ref }}
          QUEUE_REF: ${{ github.event.merge_group.base_ref }}
        run: |
          refuse() {
            echo "::error::$1"
            echo "**No verdict.** $1" >>"$GITHUB_STEP_SUMMARY"
            exit 2
          }
          case $GITHUB_EVENT_NAME in
          pull_request | pull_request_target | pull_request_review | merge_group) ;;
          *) refuse "The gate judges pull requests and merge groups, and this event is $GITHUB_EVENT_NAME." ;;
          esac
          # A check belongs to a commit. One that passed against a base of its author's choice would count everywhere.
          if [[ $BASE_BRANCH != "$DEFAULT_BRANCH" && $QUEUE_REF != "refs/heads/$DEFAULT_BRANCH" ]]; then
            refuse "The gate judges only what goes into the default branch."
          fi
          if [[ -z ${ACTIONS_ID_TOKEN_REQUEST_URL:-} ]]; then
            refuse "GitHub gave this job no identity, as it does for a fork. A member can read the commits, push them \
          to a branch of this repository, and open a pull request from there."
          fi

      - name: Install Countersign
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          if [[ -z $ARCHIVE_URL || ! $ARCHIVE_SHA256 =~ ^[0-9a-f]{64}$ ]]; then
            echo "::error::Set ARCHIVE_URL and ARCHIVE_SHA256 at the top of the workflow."
            exit 2
          fi
          # Only this repository's own release assets get the job's token.
          headers=(--header 'Accept: application/octet-stream')
          if [[ $ARCHIVE_URL == "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/releases/assets/"* ]]; then
            headers+=(--header "Authorization: Bearer $GH_TOKEN")
          fi
          archive=$RUNNER_TEMP/countersign.tar.gz
          curl --fail --silent --show-error --location --retry 3 --max-time 120 "${headers[@]}" --output "$archive" "$ARCHIVE_URL"
          if ! sha256sum --check --status <<<"$ARCHIVE_SHA256  $archive"; then
            echo "::error::The file at ARCHIVE_URL does not have the checksum ARCHIVE_SHA256, so it was not installed."
            exit 2
          fi
          # Ubuntu allows the sandbox only to a program that root installed and gave a profile.
          sudo tar -xzf "$archive" -C /usr/local --strip-components=1
          sudo apparmor_parser --replace /usr/local/share/countersign/countersign.apparmor
          echo "KOLO_HOME=$RUNNER_TEMP/countersign-home" >>"$GITHUB_ENV"

      # The head itself, since no job has seen GitHub's trial merge. A clone has origin/HEAD, and the
      # server's object format whatever git's default is.
      - name: Fetch the base and the head
        id: fetch
        env:
          GH_TOKEN: ${{ github.token }}
          # An event's base commit can be old, so a pull request is held to its base branch as it is now.
          BASE_BRANCH: ${{ github.event.pull_request.base.ref }}
          QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
          HEAD: ${{ github.event.pull_request.head.sha || github.event.merge_group.head_sha }}
        run: |
          # The token stays in this step's environment, and is written to no file.
          export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$GITHUB_SERVER_URL/.extraHeader" GIT_CONFIG_VALUE_0
          GIT_CONFIG_VALUE_0="Authorization: Basic $(printf 'x-access-token:%s' "$GH_TOKEN" | base64 -w 0)"
          git clone --quiet --no-checkout "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          git fetch --quiet origin "$HEAD"
          base=$(git rev-parse --verify "${QUEUE_BASE:-refs/remotes/origin/$BASE_BRANCH}^{commit}")
          git checkout --quiet --detach "$HEAD"
          # This step is outside the sandbox, so it follows only the addresses that the base has.
          if git diff --quiet "$base...$HEAD" -- .gitmodules; then
            git submodule --quiet update --init
          else
            echo "::warning::The pull request changes .gitmodules, so the guard runs without submodules."
          fi
          printf 'BASE=%s\nHEAD=%s\n' "$base" "$HEAD" >>"$GITHUB_ENV"

      - name: Test the head in the sandbox
        if: inputs.test
        run: |
          # What the tests print must not be read as commands to the runner.
          resume=$(head -c 32 /dev/urandom | sha256sum | cut -c 1-32)
          echo "::stop-commands::$resume"
          status=0
          countersign test --base "$BASE" 2>&1 || status=$?
          # The guard's output is in files that go with the runner.
          find "$KOLO_HOME/jobs" -maxdepth 2 -type f -name '*.out' -exec tail --verbose --bytes 1M {} + 2>/dev/null || true
          printf '\n::%s::\n' "$resume"
          # A failed guard is a record, which the next step judges. Without a record, this job fails.
          if [[ $status -gt 1 ]] || ! countersign sync; then
            echo "::error::countersign test left no record of the guard that the gate can use. This step's log says why."
            echo "**The head was not tested.** The log of the test step says why." >>"$GITHUB_STEP_SUMMARY"
            exit 2
          fi
          if [[ $status -eq 1 ]]; then
            echo "::warning::The guard failed on the head."
          fi

      # It writes the table to the job's summary. After a review, it first waits for that review's record.
      - name: Judge the commits
        if: ${{ !cancelled() && steps.fetch.outcome == 'success' }}
        env:
          REPORT_ONLY: ${{ inputs.report-only }}
        run: |
          countersign check --pr "$BASE..$HEAD" --report-only="$REPORT_ONLY" | tee "$RUNNER_TEMP/verdict.txt"
          # Any job may check, but this one must seal, or the report lists the merge as made without the gate.
          if grep --quiet '^Note: the verdict is not sealed' "$RUNNER_TEMP/verdict.txt"; then
            echo "::error::The verdict is not sealed. An admin must trust this workflow, at this ref, with a fleet of gate.fleets."
            echo "**The job failed, since its verdict is not sealed.**" >>"$GITHUB_STEP_SUMMARY"
            exit 2
          fi

  # GitHub keeps one check for each event, so the push's failed run would still block a pull request that a
  # review has cured. This job runs that one again. It fetches no code.
  refresh:
    needs: gate
    if: github.event_name == 'pull_request_review'
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      actions: write
    steps:
      - name: Run the push's failed check again
        env:
          GH_TOKEN: ${{ github.token }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        run: |
          api() { curl --fail --silent --show-error --max-time 60 --header "Authorization: Bearer $GH_TOKEN" "$@"; }
          runs=$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/runs
          failed=$(api "$runs?event=pull_request&head_sha=$HEAD&per_page=100" | jq --raw-output '
            [.workflow_runs[] | select(.name == env.GITHUB_WORKFLOW)] | max_by(.run_number)
            | select(.conclusion == "failure") | .rerun_url')
          if [[ -n $failed ]]; then
            api --request POST "$failed"
          fi
