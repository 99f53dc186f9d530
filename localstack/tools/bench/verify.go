package main

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"os/exec"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
)

// enrolLink returns the link that lets a host in by a reusable invite.
func enrolLink(id, key string) canon.Object {
	text := record.Known[string]
	return must(record.Draft(record.Admin{
		Header: record.Header{Ver: record.VerAdmin, RecordID: "adm_" + id, OrgID: "acme"},
		Action: record.HostEnrolled, By: record.Actor{Kind: record.ByInvite, ID: text("inv_ci")}, At: text("2027-01-02T09:00:00.000Z"),
		Host: record.Known(record.Enrolment{
			DaemonID: id, Name: text("runner"), PublicKey: key, InviteID: text("inv_ci"),
			Terms: record.Terms{Mode: text(record.ModeBYOC), Reusable: record.Known(true)},
		}),
	}))
}

func sealAll(w io.Writer, n int, draft func(i int) canon.Object) error {
	chain, out := recordtest.Chain{Key: recordtest.Key("plane")}, bufio.NewWriterSize(w, 1<<20)
	for i := range n {
		_, _ = out.Write(append(chain.Seal(draft(i)).Bytes(), '\n')) // Flush reports it
	}
	return out.Flush()
}

// writeChain enrols a host, and seals a thousand of its attestations over and over.
// The verifier compares no record's content with another's, so that costs it no less.
func writeChain(w io.Writer, n int) error {
	drafts := make([]canon.Object, 1000)
	for i := range drafts {
		drafts[i] = recordtest.Attest(recordtest.Job("acme", fmt.Sprint("job", i))).Doc
	}
	return sealAll(w, n, func(i int) canon.Object {
		if i == 0 {
			return enrolLink("dmn_test", recordtest.Public(recordtest.Key("host")).Base64())
		}
		return drafts[i%len(drafts)]
	})
}

// writeRunners enrols a new host, with a key of its own, for each job.
func writeRunners(w io.Writer, n int) error {
	job := recordtest.Attest(recordtest.Job("acme", "job")).Doc
	var id, public string
	var key ed25519.PrivateKey
	return sealAll(w, n, func(i int) canon.Object {
		if i%2 == 0 {
			id = fmt.Sprintf("dmn_%026d", i)
			key = recordtest.Key(id)
			public = base64.StdEncoding.EncodeToString(key.Public().(ed25519.PublicKey))
			return enrolLink(id, public)
		}
		execution := must(job.Object("execution").With(map[string]any{"daemon_id": id, "daemon_pubkey": public}))
		doc := must(job.With(map[string]any{"execution": jsontext.Value(execution.Bytes())}))
		signature := record.NewSignature(public, ed25519.Sign(key, []byte(record.ExecHash(doc))))
		return must(doc.With(map[string]any{record.ExecSignatureMember: signature}))
	})
}

func (b *bench) writeKeys() {
	b.write("keys.json", must(keyset.Set{recordtest.Public(recordtest.Key("plane"))}.MarshalJSON()))
}

func verifyChain(b *bench) {
	const n = 100_000
	b.writeKeys()
	var served bytes.Buffer
	check(writeChain(&served, n))
	b.write("served.jsonl", served.Bytes())
	b.write("reordered.jsonl", reordered(served.Bytes()))
	b.sh("sync")
	for _, c := range []struct {
		work, file string
		target     float64
	}{
		{"`verify`, 100,000 records as served, a record", "served.jsonl", 1},
		{"The same, with members in another order", "reordered.jsonl", 1.3},
	} {
		run := b.timing("countersign", "verify", c.file, "--keys", "keys.json")
		ours, v := medians(3, func() time.Duration { return run() / n }, signatureCheck)
		atMost(c.work, ours, "V", v, c.target)
	}
}

// reordered passes each record through maps, which shuffles its members at every depth.
func reordered(chain []byte) (shuffled []byte) {
	for line := range bytes.Lines(chain) {
		var members map[string]any
		check(json.Unmarshal(line, &members))
		shuffled = append(append(shuffled, must(json.Marshal(members))...), '\n')
	}
	return shuffled
}

// verifyRunners has a chain of its own, since the most hosts that a chain can hold cost the most memory.
func verifyRunners(b *bench) {
	b.writeKeys()
	r, w := io.Pipe()
	go func() { w.CloseWithError(writeRunners(w, 1_000_000)) }()
	b.peakMemory("`verify`, 1,000,000 records of 500,000 hosts, peak memory", 64, func(cmd *exec.Cmd) { cmd.Stdin = r },
		"verify", "-", "--keys", "keys.json")
}
