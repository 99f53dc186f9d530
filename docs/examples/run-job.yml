# Runs one agent job on a fresh runner, and pushes a branch if its tests pass. A person opens the pull
# request from the link in the job's summary, and the gate judges it like any other.
#
# Copy it to .github/workflows/agent.yml, give it the gate's ARCHIVE_URL and ARCHIVE_SHA256, and add the
# secret ANTHROPIC_API_KEY, or whatever your agent needs. The guard, org and address are the project file's.
# Then let it enrol, in a fleet that is not the gate's:
#
#   countersign org trust github --repo OWNER/NAME --repo-id N --fleet agents \
#     --workflow OWNER/NAME/.github/workflows/agent.yml@refs/heads/main
name: Agent job

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent should do
        required: true

env:
  # A release archive for linux/amd64.
  ARCHIVE_URL: ""
  ARCHIVE_SHA256: ""

defaults:
  run:
    shell: bash

jobs:
  job:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      id-token: write
    steps:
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

      - name: Clone the default branch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # The token stays in this step's environment, and is written to no file.
          export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$GITHUB_SERVER_URL/.extraHeader" GIT_CONFIG_VALUE_0
          GIT_CONFIG_VALUE_0="Authorization: Basic $(printf 'x-access-token:%s' "$GH_TOKEN" | base64 -w 0)"
          git clone --quiet --recurse-submodules "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .

      - name: Install the agent and its hook
        run: |
          npm install --global @anthropic-ai/claude-code
          countersign hook install claude

      # The host enrols by the job's identity. The task goes through the environment, so that its text
      # is never part of a command. Only the delivery gets the token. It pushes a branch for review, so
      # work that changes what a test expects is delivered too; the gate then asks for an approval.
      - name: Run the job
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          COUNTERSIGN_DELIVER_GH_TOKEN: ${{ github.token }}
          COUNTERSIGN_DELIVER_BRANCH: agent/${{ github.run_id }}-${{ github.run_attempt }}
          TASK: ${{ inputs.task }}
          DELIVER: |
            git switch --create "$BRANCH" && git add --all &&
              { git diff --cached --quiet || git commit --message "$COUNTERSIGN_TASK"; } &&
              git -c "http.extraHeader=Authorization: Basic $(printf 'x-access-token:%s' "$GH_TOKEN" | base64 -w 0)" push origin "$BRANCH"
        run: |
          git config --global user.name 'github-actions[bot]'
          git config --global user.email '41898282+github-actions[bot]@users.noreply.github.com'
          countersign run --task "$TASK" --timeout 45m --deliver "$DELIVER" --allow-suite-change \
            -- claude -p '{prompt}' --output-format json --permission-mode acceptEdits --allowedTools Bash
          echo "[Open the pull request]($GITHUB_SERVER_URL/$GITHUB_REPOSITORY/compare/$COUNTERSIGN_DELIVER_BRANCH?quick_pull=1)" \
            >>"$GITHUB_STEP_SUMMARY"
