package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record/recordtest"
)

// writeChain seals a thousand attestations over and over. The verifier keeps
// nothing of one record for the next but its hash, so that costs it no less.
func writeChain(w io.Writer, n int) error {
	drafts := make([]canon.Object, 1000)
	for i := range drafts {
		drafts[i] = recordtest.Attest(recordtest.Job("acme", fmt.Sprint("job", i))).Doc
	}
	chain, out := recordtest.Chain{Key: recordtest.Key("plane")}, bufio.NewWriterSize(w, 1<<20)
	for i := range n {
		_, _ = out.Write(append(chain.Seal(drafts[i%len(drafts)]).Bytes(), '\n')) // Flush reports it
	}
	return out.Flush()
}

func (b *bench) writeKeys() {
	b.write("keys.json", must(keyset.Set{recordtest.Public(recordtest.Key("plane"))}.MarshalJSON()))
}

func verifyChain(b *bench) {
	const n = 100_000
	b.writeKeys()
	f := must(os.Create(b.path("chain.jsonl")))
	check(writeChain(f, n))
	check(f.Sync())
	check(f.Close())
	run := b.timing("countersign", "verify", "chain.jsonl", "--keys", "keys.json")
	ours, v := medians(3, func() time.Duration { return run() / n }, signatureCheck)
	atMost("`verify`, 100,000 records, a record", ours, "V", v, 1.3)
}

func verifyAMillion(b *bench) {
	b.writeKeys()
	r, w := io.Pipe()
	go func() { w.CloseWithError(writeChain(w, 1_000_000)) }()
	b.peakMemory("`verify`, 1,000,000 records, peak memory", func(cmd *exec.Cmd) { cmd.Stdin = r }, "verify", "-", "--keys", "keys.json")
}
