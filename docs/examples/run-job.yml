# Runs one agent job on a fresh runner, and opens a pull request if its tests pass.
# Copy it to .github/workflows/agent.yml, and set:
#
#   variable KIWI_API_URL        the control plane
#   variable COUNTERSIGN_REPO    the GitHub repository that holds Countersign's source
#   variable COUNTERSIGN_COMMIT  the commit of it to build
#   variable COUNTERSIGN_ORG     your org's id
#   secret   ANTHROPIC_API_KEY   or whatever your agent needs
#
# It stores no secret of Countersign's. Protect main, then let this workflow enrol:
#
#   countersign org trust github --repo OWNER/NAME --repo-id N --fleet ci \
#     --workflow OWNER/NAME/.github/workflows/agent.yml@refs/heads/main
#
# It is linted, and has not run on GitHub.
name: Agent job

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent should do
        required: true

permissions:
  contents: write
  pull-requests: write
  id-token: write

jobs:
  job:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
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
      - name: Install Countersign and its AppArmor profile
        working-directory: countersign
        run: |
          make build
          sudo make install
          sudo install -m 644 /usr/local/share/countersign/countersign.apparmor /etc/apparmor.d/countersign
          sudo apparmor_parser --replace /etc/apparmor.d/countersign

      - uses: actions/checkout@v5
        with:
          path: work
          persist-credentials: false
      - name: Install the agent and its hook
        working-directory: work
        run: |
          npm install --global @anthropic-ai/claude-code
          countersign hook install claude

      # The host enrols itself by the job's identity. The task goes through the
      # environment, so that its text is never part of a command.
      - name: Run the job
        working-directory: work
        env:
          KIWI_API_URL: ${{ vars.KIWI_API_URL }}
          KIWI_ORG: ${{ vars.COUNTERSIGN_ORG }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          COUNTERSIGN_DELIVER_GH_TOKEN: ${{ github.token }}
          TASK: ${{ inputs.task }}
        run: |
          git config --global user.name 'github-actions[bot]'
          git config --global user.email '41898282+github-actions[bot]@users.noreply.github.com'
          git config --global credential.helper '!gh auth git-credential'
          # shellcheck disable=SC2016
          countersign run --task "$TASK" --guard 'go test ./...' --timeout 45m \
            --deliver 'git switch -c "agent/$COUNTERSIGN_JOB_ID" && git add -A &&
              { git diff --cached --quiet || git commit -m "$COUNTERSIGN_TASK"; } &&
              git push origin HEAD && gh pr create --fill --head "agent/$COUNTERSIGN_JOB_ID"' \
            -- claude -p "$TASK" --output-format json --permission-mode acceptEdits --allowedTools Bash
