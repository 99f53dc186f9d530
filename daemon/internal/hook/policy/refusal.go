package policy

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/countersign/countersign/daemon/internal/escape"
	"github.com/countersign/countersign/daemon/internal/fspath"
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
	personal protection = "it is one of a person's own policy files, which only they change." + propose
	ownState protection = "it belongs to Countersign, which records this work. Leave it as it is, and tell a person if it needs to change."
	secret   protection = "it holds this host's keys, which no task needs. If you are searching or copying, name a narrower folder."
)

func refuse(format string, args ...any) Decision {
	return Decision{Deny: true, Reason: escape.Line(fmt.Sprintf(format, args...))}
}

// Refusal refuses the change to the file, and says how a person can allow that.
func (f RepoFile) Refusal() Decision {
	op := shell.Write
	if f.Removed {
		op = shell.Remove
	}
	name, _ := fspath.Rel(f.Path, f.Top)
	word, err := syntax.Quote(name, syntax.LangBash)
	if err != nil {
		word = "PATH"
	}
	how := " If git keeps it, they can instead start you with `countersign run --allow-edit " + word + "` at the repository's top."
	return refusal(op, f.Path, reviewed+protection(how))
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
