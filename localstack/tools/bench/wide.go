package main

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/client"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

// wide times inputs that have no target, to show what is out of line. Each part has a host and a plane of its own.
func wide(b *bench) {
	for _, part := range []func(*bench){largeRecords, manyHosts, longSpool, largeOutput, deepPolicy, mergeGate, lambdas} {
		b.notes = append(b.notes, inScratch(b.bin, part)...)
	}
}

func beside(work string, ours time.Duration, name string, yardstick time.Duration) {
	row(work, short(ours), name+" "+short(yardstick), fmt.Sprintf("%.2f", float64(ours)/float64(yardstick)), "", true)
}

func (b *bench) compare(work string, ours func() time.Duration, name string, yardstick func() time.Duration) {
	a, y := medians(3, ours, yardstick)
	beside(work, a, name, y)
}

// script times a shell command, so that its output can go to a file.
func (b *bench) script(text string) func() time.Duration { return b.timing("sh", "-ec", text) }

func (b *bench) besideStart(work, script string) {
	b.compare(work, b.script(script), "`countersign version`", b.script("countersign version"))
}

// expect stops the run unless a command did the work that its row names.
func (b *bench) expect(file, text string, times int) {
	if got := bytes.Count(must(os.ReadFile(b.path(file))), []byte(text)); got != times {
		panic(fmt.Sprintf("%s has %q %d times, not %d", file, text, got, times))
	}
}

// reports writes n jobs as attest reads them, each touching the files given.
func (b *bench) reports(name string, n int, files []string) {
	var lines []byte
	for i := range n {
		r := recordtest.Job("", fmt.Sprint("reported", i))
		r.Execution.Identity, r.Execution.ObservedBy = record.Identity{}, record.Known(record.ObservedByAttest)
		r.Subject.FilesTouched, r.Subject.FilesTouchedCount = record.Known(files), record.Known(int64(len(files)))
		lines = append(append(lines, must(json.Marshal(r))...), '\n')
	}
	b.write(name, lines)
}

func largeRecords(b *bench) {
	const n = 100
	defer b.serve().stop()
	files := make([]string, 1000)
	for i := range files {
		files[i] = fmt.Sprintf("%s%04d.go", strings.Repeat("directory/", 19)+"file", i)
	}
	b.reports("reports", n, files)
	attest := b.script("countersign attest reports")()
	b.sh("countersign export > chain")
	if size := must(os.Stat(b.path("chain"))).Size() / n; size < 200_000 {
		panic(fmt.Sprintf("the records were trimmed to %d bytes", size))
	}
	digest := b.timing("openssl", "dgst", "-sha256", "chain")
	beside("`attest`, 100 records of 200 KB", attest, "`openssl dgst`", digest())
	b.compare("`export` of them", b.script("countersign export > chain"), "`openssl dgst`", digest)
	b.compare("`verify` of them", b.script("countersign verify chain"), "`openssl dgst`", digest)
	b.besideStart("`show` of one", "countersign show reported7")
	b.besideStart("`jobs`, 20 of them", "countersign jobs")
}

func manyHosts(b *bench) {
	const n = 1000
	p := b.serve()
	defer p.stop()
	b.sh("countersign org invite --ephemeral --expires 1h > invite")
	invite := strings.TrimSpace(string(must(os.ReadFile(b.path("invite")))))
	api := must(client.New(p.host.APIURL, ""))
	var group errgroup.Group
	group.SetLimit(4)
	for i := range n {
		group.Go(func() error {
			_, key, _ := ed25519.GenerateKey(nil)
			daemon, err := api.Enrol(context.Background(), invite, fmt.Sprint("host", i), key)
			if err != nil {
				return err
			}
			host := &enrolment{APIURL: p.host.APIURL, Daemon: daemon}
			r := recordtest.Job(host.OrgID, fmt.Sprint("job", i))
			r.Execution.Identity = host.Identity()
			asHost := &plane{host: host, client: p.client}
			_, err = asHost.call(http.MethodPost, "attestations", wire.JSON, must(record.Attest(r, key)), http.StatusCreated)
			return err
		})
	}
	check(group.Wait())
	b.besideStart("`org hosts list --keys`, 1,000 hosts", "countersign org hosts list --keys > hosts")
	b.sh("countersign export > chain")
	b.compare("`verify --hosts`, a record from each", b.script("countersign verify chain --hosts hosts --json > verdict"),
		"without `--hosts`", b.script("countersign verify chain"))
	b.expect("verdict", `"enrolled":1000,`, 1)
	b.besideStart("`jobs`, 20 of 1,000", "countersign jobs")
	b.besideStart("`jobs -n 1000`", "countersign jobs -n 1000")
	b.besideStart("`bundle`, one job of 1,000", "countersign bundle job7")
}

func longSpool(b *bench) {
	const n = 10_000
	p := b.serve()
	defer p.stop()
	b.repository()
	job := b.script("cd repo; " + runJob("true"))
	idle := func() time.Duration {
		b.sh("countersign sync") // proves the last job
		return b.script("countersign sync")()
	}
	jobBefore, idleBefore := medians(3, job, idle)

	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer down.Close()
	enrolled := must(os.ReadFile(b.path(enrolmentFile)))
	b.write(enrolmentFile, bytes.Replace(enrolled, []byte(p.host.APIURL), []byte(down.URL), 1))
	b.reports("reports", n, []string{"cart/total.go"})
	beside("`attest`, 10,000 jobs, plane down, a record",
		b.script("KIWI_API_URL= countersign attest reports > spooled")()/n, "V", signatureCheck())
	b.expect("spooled", " spooled\n", n)
	b.write(enrolmentFile, enrolled)
	beside("`sync` of that spool, with proofs, a record", b.script("countersign sync > synced")()/n, "V", signatureCheck())
	b.expect("synced", "Delivered 10000 records; 0 left", 1)
	b.expect("synced", "; 1000", 1) // 10,000 newly proven, and the few that came before

	jobAfter, idleAfter := medians(3, job, idle)
	beside("`run`, 10,000 jobs kept", jobAfter, "a few kept", jobBefore)
	beside("Idle `sync`, 10,000 jobs kept", idleAfter, "a few kept", idleBefore)
}
