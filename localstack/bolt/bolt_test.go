package bolt

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/countersign/countersign/functions/table"
)

const envWriter = "BOLT_TEST_WRITER"

func TestMain(m *testing.M) {
	if path := os.Getenv(envWriter); path != "" {
		writeUntilKilled(path)
	}
	os.Exit(m.Run())
}

// writeUntilKilled commits pairs of items from many goroutines, and prints each acknowledged pair's name.
func writeUntilKilled(path string) {
	db, err := Open(path)
	if err != nil {
		panic(err)
	}
	var n atomic.Int64
	for range 8 {
		go func() {
			for {
				name := fmt.Sprint(os.Getpid(), "-", n.Add(1))
				if err := db.Commit(context.Background(), put("left", name), put("right", name)); err != nil {
					panic(err)
				}
				fmt.Println(name)
			}
		}()
	}
	select {}
}

func put(pk, sk string) table.Write {
	return table.Write{Item: table.Item{Key: table.Key{PK: pk, SK: sk}, Data: make([]byte, 2300)}}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, path string) *Table {
	db, err := Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func names(t *testing.T, db *Table, pk string) map[string]bool {
	items, err := db.Range(t.Context(), table.Query{PK: pk, Limit: 1 << 30})
	must(t, err)
	set := map[string]bool{}
	for _, item := range items {
		set[item.SK] = true
	}
	return set
}

func TestKill(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table.db")
	var acknowledged []string
	for _, killAt := range []int{1, 30, 100, 250} {
		writer := exec.CommandContext(t.Context(), os.Args[0])
		writer.Env, writer.Stderr = append(os.Environ(), envWriter+"="+path), os.Stderr
		out, err := writer.StdoutPipe()
		must(t, err)
		must(t, writer.Start())
		n := 0
		for lines := bufio.NewScanner(out); lines.Scan(); {
			acknowledged = append(acknowledged, lines.Text())
			n++
			if n == killAt {
				must(t, writer.Process.Kill())
			}
		}
		err = writer.Wait()
		if n < killAt {
			t.Fatalf("the writer stopped by itself: %v", err)
		}
	}
	db := open(t, path)
	left, right := names(t, db, "left"), names(t, db, "right")
	if len(left) != len(right) {
		t.Errorf("half a commit was kept: %d left, %d right", len(left), len(right))
	}
	for _, name := range acknowledged {
		if !left[name] || !right[name] {
			t.Errorf("%s was acknowledged and lost", name)
		}
	}
}

func TestOneOwner(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table.db")
	db := open(t, path)
	if _, err := Open(path); !errors.Is(err, ErrLocked) {
		t.Errorf("a second Open: got %v, want ErrLocked", err)
	}
	must(t, db.Close())
	if db.Commit(t.Context(), put("p", "s")) == nil {
		t.Error("a closed table took a commit")
	}
	open(t, path)
}

func TestADamagedFileIsRefusedUnchanged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table.db")
	db := open(t, path)
	for i := range 50 {
		must(t, db.Commit(t.Context(), put("p", strconv.Itoa(i))))
	}
	must(t, db.Close())
	whole, err := os.ReadFile(path)
	must(t, err)
	for _, damaged := range [][]byte{nil, []byte("some text"), whole[:5000], whole[:4*os.Getpagesize()], bytes.Repeat([]byte("x"), 1<<20)} {
		must(t, os.WriteFile(path, damaged, 0o600))
		_, err := Open(path)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "restore it") || !bytes.Equal(after, damaged) {
			t.Errorf("%d bytes: got %v", len(damaged), err)
		}
	}
}

func TestGroupKeepsCommitsApart(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "table.db"))
	claim := put("claim", "-")
	claim.If.Absent = true
	group := []*commit{
		{writes: []table.Write{put("p", "winner"), claim}},
		{writes: []table.Write{put("p", "loser"), claim}},
		{writes: []table.Write{put("p", "bystander")}},
	}
	must(t, db.transact(group))
	must(t, errors.Join(group[0].err, group[2].err))
	if got := names(t, db, "p"); !errors.Is(group[1].err, table.ErrCondition) || len(got) != 2 || got["loser"] {
		t.Errorf("the loser got %v, and the table has %v", group[1].err, got)
	}
}

func TestExpiry(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "table.db"))
	soon := time.Now().Add(time.Minute)
	expiring := func(sk string, at time.Time) table.Write {
		w := put("p", sk)
		w.Expires = at
		return w
	}
	must(t, db.Commit(t.Context(),
		expiring("due", soon), expiring("kept", soon), expiring("renewed", soon), expiring("old", soon.AddDate(0, 0, -1))))
	must(t, db.Commit(t.Context(), put("p", "kept"), expiring("renewed", soon.AddDate(0, 0, 2))))
	if got := names(t, db, "p"); len(got) != 3 || got["old"] {
		t.Errorf("today the table has %v", got)
	}
	tx, err := db.db.Begin(true)
	must(t, err)
	must(t, errors.Join(dropExpired(tx, soon.AddDate(0, 0, 1)), tx.Commit()))
	if got := names(t, db, "p"); len(got) != 2 || got["due"] {
		t.Errorf("a day later the table has %v", got)
	}
}

func TestADamagedRowHidesNoOther(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "table.db"))
	bad := put("p", "bad")
	must(t, db.Commit(t.Context(), put("p", "a"), bad, put("p", "z")))
	for _, value := range []string{"short", "a length that points past the end"} {
		must(t, db.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(itemsBucket).Put(encodeKey(bad.Key), []byte(value)) }))
		found, err := db.Get(t.Context(), bad.Key)
		if item := found[bad.Key]; err != nil || item.Key != bad.Key || item.Data != nil || len(names(t, db, "p")) != 3 {
			t.Errorf("%s: got %+v, %v", value, item, err)
		}
		bad.If.Absent = true
		if err := db.Commit(t.Context(), bad); !errors.Is(err, table.ErrCondition) {
			t.Errorf("%s: a write that needs it absent gave %v", value, err)
		}
	}
}

func TestAReadWaitsForTheSync(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "table.db"))
	for _, outcome := range []error{errors.New("the sync failed"), nil} {
		tx, err := db.db.Begin(true)
		must(t, err)
		read := make(chan error, 1)
		_ = db.synced.commit(tx.ID(), func() error {
			must(t, tx.Commit())
			go func() {
				_, err := db.Get(t.Context(), put("p", "s").Key)
				read <- err
			}()
			time.Sleep(20 * time.Millisecond)
			if len(read) > 0 {
				t.Error("a read returned before the sync")
			}
			return outcome
		})
		if err := <-read; !errors.Is(err, outcome) {
			t.Errorf("after a sync that gave %v, the read gave %v", outcome, err)
		}
	}
}

func TestAFailedSyncStaysInDoubtUntilOneSucceeds(t *testing.T) {
	db := open(t, filepath.Join(t.TempDir(), "table.db"))
	failed := errors.New("the sync failed")
	// The first fails once readers can see it, and the second before that.
	for _, end := range []func(*bbolt.Tx) error{(*bbolt.Tx).Commit, (*bbolt.Tx).Rollback} {
		tx, err := db.db.Begin(true)
		must(t, err)
		_ = db.synced.commit(tx.ID(), func() error { return errors.Join(end(tx), failed) })
		if _, err := db.Get(t.Context(), put("p", "s").Key); !errors.Is(err, failed) {
			t.Errorf("the read gave %v", err)
		}
	}
	must(t, db.Commit(t.Context(), put("p", "s")))
	if got := names(t, db, "p"); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

// BenchmarkCommit shows what sharing syncs gains over a lone writer.
func BenchmarkCommit(b *testing.B) {
	for name, parallelism := range map[string]int{"alone": 0, "32 a core": 32} {
		b.Run(name, func(b *testing.B) {
			db := open(b, filepath.Join(b.TempDir(), "table.db"))
			var n atomic.Int64
			write := func(more func() bool) {
				for more() {
					if err := db.Commit(b.Context(), put("p", strconv.FormatInt(n.Add(1), 10))); err != nil {
						b.Error(err)
					}
				}
			}
			if parallelism == 0 {
				write(b.Loop)
				return
			}
			b.SetParallelism(parallelism)
			b.RunParallel(func(pb *testing.PB) { write(pb.Next) })
		})
	}
}
