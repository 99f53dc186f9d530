package witness

import (
	"fmt"

	"github.com/countersign/countersign/daemon/internal/integrity"
)

// A registryTrail follows a log's changes of the registry, looking for one digest.
type registryTrail struct {
	digest string
	last   *integrity.Logged
	place  int64 // of last
	// named is the seq of the first change that led to digest, and replaced that of the next to lead elsewhere.
	named, replaced int64
	digests         bool
}

func (t *registryTrail) visit(place int64, line []byte) {
	change := integrity.LoggedIn(line)
	if change == nil {
		return
	}
	t.last, t.place, t.digests = change, place, t.digests || change.Digest != ""
	switch same := change.Digest == t.digest; {
	case same && t.named == 0:
		t.named = change.Seq
	case !same && t.named > 0 && t.replaced == 0:
		t.replaced = change.Seq
	}
}

// judge is told the place up to which the log is anchored. A registry holds the
// time of its change, so no honest change leads back to an earlier digest.
func (t *registryTrail) judge(anchored int64) (verdict string, ok bool) {
	const next = "; review the policy files, then run `countersign integrity init --force`"
	switch {
	case t.last == nil && t.digest == "":
		return "There is no registry, and the log shows none", true
	case t.last == nil:
		return "the log shows no init or update that made this registry" + next, false
	case t.digest == "":
		return fmt.Sprintf("the registry is missing, though the log shows %s at seq %d", t.last.Action, t.last.Seq), false
	case !t.digests:
		return "The registry was not checked: the log's changes, which another program wrote, name no digest", true
	case t.replaced > 0:
		return fmt.Sprintf("an older registry was put back: it is that of seq %d, which the change at seq %d replaced%s",
			t.named, t.replaced, next), false
	case t.named == 0:
		return fmt.Sprintf("the registry is not that of the log's newest change, at seq %d, nor of any other%s", t.last.Seq, next), false
	case t.place > anchored:
		return fmt.Sprintf("The registry is that of the change at seq %d, which is NOT anchored yet", t.last.Seq), true
	}
	return fmt.Sprintf("The registry is that of the newest anchored change, at seq %d", t.last.Seq), true
}
