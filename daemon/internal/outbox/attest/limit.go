package attest

import (
	"fmt"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// CheckRepo refuses work in a repository that a host limited to repos may not attest. name is as records give it.
func CheckRepo(repos []string, name string) error {
	if wire.Covers(repos, name) {
		return nil
	}
	if !record.Known(name).IsKnown() {
		return fmt.Errorf("this host is enrolled only for %s, and this work names no repository; "+
			"give the repository its remote, or the report its subject.repo", wire.ListRepos(repos))
	}
	return fmt.Errorf("this host is enrolled only for %s, not for %s; "+
		"ask an admin for an invite that covers it, and enrol with `countersign enroll --force INVITE`", wire.ListRepos(repos), name)
}
