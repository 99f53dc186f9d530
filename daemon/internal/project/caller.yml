# Calls Countersign's gate. Make "countersign / gate" a required check.
name: Countersign

on:
  pull_request:
    types: [opened, reopened, synchronize, edited] # a change of base is an edit
  pull_request_review:
    types: [submitted, dismissed]
  merge_group:
    types: [checks_requested]

jobs:
  countersign:
    if: >-
      github.event_name == 'merge_group' ||
      github.event.pull_request.state == 'open' && github.event.pull_request.base.ref == github.event.repository.default_branch
    uses: acme/shop/.github/workflows/countersign-gate.yml@main
    permissions:
      contents: read
      id-token: write
      actions: write # to run a failed check again once a review cures it
