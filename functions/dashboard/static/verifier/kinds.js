// Code generated from shared/record by "go test ./functions/dashboard -update". DO NOT EDIT.

/** @type {{[ver: string]: {hostSigned: boolean, shape: import("./shape.js").Shape}}} */
export const KINDS = {
  "countersign/admin/v1": {
    "hostSigned": false,
    "shape": {
      "action": "string",
      "at": "string",
      "by": {
        "id": "string",
        "kind": "string",
        "name": "string"
      },
      "host": {
        "?": {
          "daemon_id": "string",
          "earlier_keys": [
            "string"
          ],
          "expires_at": "string",
          "fleet_id": "string",
          "invite_id": "string",
          "invited_by": {
            "?": {
              "id": "string",
              "kind": "string",
              "name": "string"
            }
          },
          "mode": "string",
          "name": "string",
          "older_invite": "boolean",
          "owner": "string",
          "public_key": "string",
          "repos": [
            "string"
          ],
          "reusable": "boolean",
          "workflow": {
            "?": {
              "actor": "string",
              "issuer": "string",
              "job_workflow_ref": "string",
              "ref": "string",
              "repo": "string",
              "repo_id": "count",
              "trust_id": "string"
            }
          }
        }
      },
      "invite": {
        "?": {
          "expires_at": "string",
          "fleet_id": "string",
          "id": "string",
          "mode": "string",
          "owner": "string",
          "repos": [
            "string"
          ],
          "reusable": "boolean"
        }
      },
      "migrated": "boolean",
      "revocation": {
        "?": {
          "from_seq": "count",
          "retired": "boolean"
        }
      },
      "signing_key": {
        "?": {
          "new": "string",
          "old": "string",
          "sig": "string",
          "signed_at": "string"
        }
      },
      "token": {
        "?": {
          "expires_at": "string",
          "id": "string",
          "name": "string",
          "repos": [
            "string"
          ],
          "scope": "string"
        }
      },
      "trust": {
        "?": {
          "fleet_id": "string",
          "id": "string",
          "repo": "string",
          "repo_id": "count",
          "workflow": "string"
        }
      }
    }
  },
  "countersign/anchor/v1": {
    "hostSigned": true,
    "shape": {
      "execution": {
        "daemon_id": "string",
        "daemon_pubkey": "string",
        "fleet_id": "string",
        "host": {
          "audit_head": "string",
          "audit_seq": "count",
          "integrity": "string",
          "policy": [
            {
              "path": "string",
              "sha256": "string"
            }
          ],
          "policy_hash": "string"
        },
        "mode": "string"
      }
    }
  },
  "countersign/forge/v1": {
    "hostSigned": false,
    "shape": {
      "at": "string",
      "event": "string",
      "merge": {
        "?": {
          "by": "string",
          "commit": "string",
          "reviews": [
            {
              "association": "string",
              "at": "string",
              "by": "string",
              "commit": "string",
              "id": "count",
              "person": "boolean",
              "state": "string"
            }
          ]
        }
      },
      "pull_request": {
        "?": {
          "author": "string",
          "base_ref": "string",
          "head": "string",
          "head_repo": "string",
          "number": "count",
          "to_default": "boolean",
          "url": "string"
        }
      },
      "push": {
        "?": {
          "after": "string",
          "before": "string",
          "by": "string",
          "forced": "boolean",
          "ref": "string"
        }
      },
      "repo": "string",
      "repo_id": "count",
      "review": {
        "?": {
          "association": "string",
          "at": "string",
          "by": "string",
          "commit": "string",
          "id": "count",
          "person": "boolean",
          "state": "string"
        }
      }
    }
  },
  "countersign/verdict/v1": {
    "hostSigned": true,
    "shape": {
      "approvers": [
        "string"
      ],
      "at": "string",
      "base": "string",
      "commits": [
        {
          "commit": "string",
          "jobs": [
            "string"
          ],
          "origin": "string"
        }
      ],
      "commits_count": "count",
      "execution": {
        "daemon_id": "string",
        "daemon_pubkey": "string",
        "fleet_id": "string",
        "mode": "string",
        "owner": "string"
      },
      "gate": {
        "flags": [
          "string"
        ],
        "fleets": [
          "string"
        ],
        "project": "string",
        "test": "string"
      },
      "head": "string",
      "head_tree": "string",
      "jobs": [
        "string"
      ],
      "ok": "boolean",
      "patch": "string",
      "pr_url": "string",
      "problems": [
        {
          "code": "string",
          "commit": "string",
          "cured_by": "string",
          "detail": "string",
          "job_id": "string"
        }
      ],
      "repo": "string",
      "tests": [
        "string"
      ]
    }
  },
  "kiwi.ver/merge/v1": {
    "hostSigned": false,
    "shape": {
      "approved_by": "string",
      "base_ref": "string",
      "head_matches": "boolean",
      "job_id": "string",
      "merge_commit": "string",
      "merged_at": "string",
      "merged_head": "string",
      "original_record_hash": "string",
      "original_record_id": "string",
      "pr_url": "string",
      "repo_id": "count",
      "reviews": [
        {
          "at": "string",
          "by": "string",
          "commit": "string"
        }
      ]
    }
  },
  "kiwi.ver/v1": {
    "hostSigned": true,
    "shape": {
      "delivery": {
        "opened_at": "string",
        "pr_url": "string"
      },
      "execution": {
        "agent": {
          "?": {
            "name": "string",
            "version": "string"
          }
        },
        "daemon_id": "string",
        "daemon_pubkey": "string",
        "fleet_id": "string",
        "host": {
          "audit_head": "string",
          "audit_seq": "count",
          "integrity": "string",
          "policy": [
            {
              "path": "string",
              "sha256": "string"
            }
          ],
          "policy_hash": "string"
        },
        "mode": "string",
        "observed_by": "string",
        "owner": "string",
        "sandbox": {
          "hosts": [
            {
              "allowed": "boolean",
              "connections": "count",
              "host": "string"
            }
          ],
          "hosts_count": "count",
          "network": "string",
          "runtime": "string"
        },
        "session": {
          "?": {
            "cost_usd": "number",
            "ending": "string",
            "id": "string",
            "last": "boolean",
            "missed_turns": "count",
            "quiet_turns": "count",
            "turn": "count"
          }
        },
        "trail": {
          "?": {
            "calls": "count",
            "hash": "string",
            "refused": "count"
          }
        },
        "workers": [
          {
            "actor_model": "string",
            "cost_usd": "number",
            "critic_model": "string",
            "critic_rejections": "count",
            "depends_on": [
              "string"
            ],
            "input_tokens": "count",
            "output_tokens": "count",
            "provider": "string",
            "steps": [
              {
                "detail_hash": "string",
                "outcome": "string",
                "phase": "string",
                "reasons": "string",
                "step": "count"
              }
            ],
            "worker_id": "string"
          }
        ]
      },
      "governing_spec": {
        "plan_manifest_hash": "string",
        "plan_summary": "string",
        "planner_model": "string",
        "planner_provider": "string",
        "reference_job_ids": [
          "string"
        ],
        "reference_mode": "string"
      },
      "intent": {
        "idempotency_key": "string",
        "source": "string",
        "submitted_at": "string",
        "submitted_by": "string",
        "task": "string"
      },
      "job_id": "string",
      "subject": {
        "base_commit": "string",
        "base_tree": "string",
        "branches_touched": [
          {
            "name": "string",
            "was": "string"
          }
        ],
        "branches_touched_count": "count",
        "changes": [
          {
            "added": "count",
            "blob": "string",
            "deleted": "count",
            "old_blob": "string",
            "patch": "string",
            "path": "string",
            "status": "string",
            "uncertain": "boolean"
          }
        ],
        "earlier_files": [
          "string"
        ],
        "earlier_files_count": "count",
        "files_touched": [
          "string"
        ],
        "files_touched_count": "count",
        "head_commit": "string",
        "head_tree": "string",
        "ignored_touched": [
          "string"
        ],
        "ignored_touched_count": "count",
        "overlaps": [
          "string"
        ],
        "patch": "string",
        "policy_edits": [
          "string"
        ],
        "policy_edits_count": "count",
        "policy_ref": "string",
        "ref": "string",
        "repo": "string",
        "reviewed_commit": "string",
        "untested_work": [
          "string"
        ],
        "untested_work_count": "count"
      },
      "verification": {
        "checkout": "string",
        "dir": "string",
        "duration_ms": "count",
        "final_outcome": "string",
        "output_hash": "string",
        "suite": "string",
        "suite_files": [
          "string"
        ],
        "suite_files_count": "count",
        "test_cmd": "string",
        "test_cmd_hash": "string"
      }
    }
  }
};
