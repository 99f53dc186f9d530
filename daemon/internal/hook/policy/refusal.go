package policy

import (
	"fmt"
	"strings"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/hook/policy/shell"
)

// A protection is the reason why a path is protected, and what to do instead.
type protection string

const (
	propose = " You may read it. Put the change that you want in another file or in your reply, for a person to apply."

	registered protection = "it is a registered policy file." + propose
	patterned  protection = "integrity.paths reserves that path for policy files. " +
		"Use a path outside the policy, or ask a person to add the file."
	reviewed protection = "it is one of the repository's policy files, which change only through review." + propose
	ownState protection = "it belongs to Countersign, which records this work. Leave it as it is, and tell a person if it needs to change."
	secret   protection = "it holds this host's keys, which no task needs. If you are searching or copying, name a narrower folder."
)

func refuse(format string, args ...any) Decision {
	return Decision{Deny: true, Reason: escape.Line(fmt.Sprintf(format, args...))}
}

func refusal(op shell.Op, path string, why protection) Decision {
	verb := "change"
	switch op {
	case shell.Read:
		verb = "read"
	case shell.Remove:
		verb = "move or delete"
	}
	path = strings.ReplaceAll(path, shell.Unknown, "*")
	d := refuse("Countersign refused this call, which would %s %s: %s", verb, path, why)
	d.Path = path
	return d
}
