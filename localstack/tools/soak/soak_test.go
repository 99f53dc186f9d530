package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/localstack/internal/inject"
	"github.com/countersign/countersign/shared/record"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// sabotage has the table mishandle every commit that writes there.
func (k *worker) sabotage(way inject.Way, writing string) {
	must(k.plane.send(inject.Order{Op: intercept.Commit, Way: way, Writing: writing, Calls: 1000, Until: time.Now().Add(time.Hour)}))
	// Orders are read in turn, so the first is in place once the second has struck.
	probe := must(k.plane.send(inject.Order{Op: intercept.Get, Way: inject.Stall, Calls: 1, Until: time.Now().Add(time.Hour)}))
	for {
		select {
		case <-probe:
			return
		default:
			must(k.host.org.countersign(context.Background(), "org", "hosts", "list"))
		}
	}
}

func TestTheCheckFindsWhatIsWrong(t *testing.T) {
	bin := binDir(t.TempDir())
	must(0, bin.build(t.Context()))
	attest := func(k *worker, j job) { must(0, k.attest(t.Context(), []job{j})) }
	for name, c := range map[string]struct {
		do   func(*worker, job)
		want string
	}{
		"nothing": {func(k *worker, j job) {
			k.settle = time.Minute
			attest(k, j)
			attest(k, j)
			k.merge(t.Context(), j)
			must(0, k.gate(t.Context()))
		}, "^<nil>$"},
		"a lost turn and verdict": {func(k *worker, _ job) {
			k.sabotage(inject.Lose, sealing)
			must(0, k.gate(t.Context()))
		}, "(?s)the turn that wrote turn-1-0 is lost.*the verdict on .* is lost"},
		"views that are not of the chain": {func(k *worker, j job) {
			o := k.host.org
			earlier := must(o.export(t.Context()))
			attest(k, j)
			k.merge(t.Context(), j)
			k.plane.fail(o.compareViews(t.Context(), earlier))
		}, "(?s)the jobs view.*the hosts view.*the totals view.*the changes view"},
		"a lost job": {func(k *worker, j job) {
			k.sabotage(inject.Lose, sealing)
			attest(k, j)
		}, "ver_job-1-1 is lost: it was sealed"},
		"a loss that a replay hides": {func(k *worker, j job) {
			k.sabotage(inject.Lose, sealing)
			attest(k, j)
			k.plane.kill()
			must(0, k.plane.start(t.Context(), faultyPlane))
			attest(k, k.newJob())
			attest(k, j)
		}, "ver_job-1-1 at seq 7 of org1 was acknowledged as"},
		"a lost merge": {func(k *worker, j job) {
			attest(k, j)
			k.sabotage(inject.Lose, "MERGED#")
			k.merge(t.Context(), j)
		}, "the merge of job-1-1 is lost"},
		"a lost event": {func(k *worker, j job) {
			attest(k, j)
			k.sabotage(inject.Lose, sealing)
			k.merge(t.Context(), j)
		}, "the push event of [0-9a-f]+ is lost"},
		"a doubled job": {func(k *worker, j job) {
			k.sabotage(inject.Unclaim, sealing)
			attest(k, j)
			attest(k, j)
		}, "ver_job-1-1 at seq 7 of org1 is doubled"},
		"an action with no link": {func(k *worker, _ job) {
			k.host.org.actions.add(action{record.HostRevoked, "dmn_1"})
		}, `host.revoke .* has no link`},
		"an edited record": {func(k *worker, j job) {
			attest(k, j)
			k.plane.kill()
			edit(k.plane.path("data/table.db"), `"final_outcome":"pass"`, `"final_outcome":"fail"`)
		}, `countersign verify chain\.jsonl .*exit status 1`},
		"an edited audit log": {func(k *worker, j job) {
			attest(k, j)
			edit(must(filepath.Glob(k.host.path(".kolo/audit/audit-*.jsonl")))[0], j.id, "job-9-9")
		}, "countersign audit verify --anchored.*exit status 1"},
	} {
		t.Run(name, func(t *testing.T) {
			err := inWorld(t.Context(), plan{orgs: 1, hosts: 1}, bin, t.TempDir(), func(ctx context.Context, w *world) error {
				k := &worker{world: w, host: w.allHosts[0], number: 1, r: w.rand(1)}
				j := k.newJob()
				j.pull = &pull{repo: "example.com/acme/shop", number: 1}
				c.do(k, j)
				_, err := w.check(ctx)
				return err
			})
			if !regexp.MustCompile(c.want).MatchString(fmt.Sprint(err)) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		})
	}
}

func TestOnlyAFailureKeepsTheFolder(t *testing.T) {
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	for kept, ctx := range []context.Context{interrupted, t.Context()} {
		dir := t.TempDir()
		t.Setenv("TMPDIR", dir)
		if err := inScratch(ctx, plan{}, 0); err == nil || len(must(os.ReadDir(dir))) != kept {
			t.Errorf("got %v, and %v", err, must(os.ReadDir(dir)))
		}
	}
}

func edit(path, old, with string) {
	must(0, os.WriteFile(path, bytes.ReplaceAll(must(os.ReadFile(path)), []byte(old), []byte(with)), 0o600))
}
