package outbox

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/countersign/countersign/shared/record"
)

func TestTheSettingsSayHowLongAJobIsKept(t *testing.T) {
	const day = 24 * time.Hour
	box, signer, to := open(t)
	made := time.Now().UTC().Format("turn-20060102-150405-x")
	_, err := box.Put(signer, record.Record{JobID: made}, "")
	_, sendErr := box.Flush(t.Context(), to)
	if err := errors.Join(err, sendErr); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		keep, passed time.Duration
		kept         bool
	}{{400 * day, 399 * day, true}, {500 * day, 401 * day, true}, {400 * day, 401 * day, false}} {
		if err := box.prune(time.Now().Add(c.passed), 0, c.keep); err != nil || box.Has(made) != c.kept {
			t.Fatal(c, err)
		}
	}
}

func TestAKeyIsFoundUntilItsJobIsPruned(t *testing.T) {
	box, signer, to := open(t)
	key := record.Known("deploy 7")
	check := func(when, want string) {
		t.Helper()
		if id, _ := box.JobWithKey(key); id != want {
			t.Errorf("%s: got %q, want %q", when, id, want)
		}
	}
	check("at first", "")
	_, err := box.Put(signer, record.Record{JobID: "a", Intent: record.Intent{IdempotencyKey: key}}, "")
	check("spooled", "a")
	_, sendErr := box.Flush(t.Context(), to)
	check("delivered", "a")
	err = errors.Join(err, sendErr, os.RemoveAll(box.keysDir()))
	check("kept before there was an index", "a")
	err = errors.Join(err, box.prune(time.Now().Add(2*time.Hour), 0, time.Hour))
	check("pruned", "")
	if err != nil || exists(box.keyFile("deploy 7")) {
		t.Error("the index still has the key", err)
	}
}
