package integrity

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	digestPrefix = "sha256:"
	bufferSize   = 128 << 10
	// progressEvery is also how long work may take and still show no progress.
	progressEvery = 250 * time.Millisecond
)

var errTooLarge = errors.New("it is far larger than expected")

// A sum is what hashing a file gave.
type sum struct {
	digest string // sha256:<hex>
	size   int64
	stamp  stamp // of the very file that was read, from before the reading
	err    error
}

func (s sum) hex() string { return s.digest[len(digestPrefix):] }

// readLimit is how much is read of a file that should have size bytes: enough
// for any change of line endings and any usual edit, and an end to an endless file.
func readLimit(size int64) int64 { return 2*size + 1<<20 }

// hashAll hashes the entries' files on every core.
func hashAll(ctx context.Context, entries []Entry, o Options) []sum {
	var (
		sums       = make([]sum, len(entries))
		next, done atomic.Int64
		workers    sync.WaitGroup
	)
	if o.Progress != nil {
		defer reportProgress(entries, &done, o.Progress)()
	}
	for range min(runtime.GOMAXPROCS(0), len(entries)) {
		workers.Go(func() {
			h := hasher{sha256.New(), make([]byte, bufferSize), &done}
			for i := next.Add(1) - 1; i < int64(len(entries)); i = next.Add(1) - 1 {
				sums[i] = h.sum(ctx, entries[i].Path, readLimit(entries[i].Size))
			}
		})
	}
	workers.Wait()
	return sums
}

func reportProgress(entries []Entry, done *atomic.Int64, report func(done, total int64)) (stop func()) {
	var total int64
	for _, e := range entries {
		total += e.Size
	}
	quit := make(chan struct{})
	go func() {
		for tick := time.Tick(progressEvery); ; {
			select {
			case <-tick:
				report(min(done.Load(), total), total)
			case <-quit:
				return
			}
		}
	}()
	return func() { quit <- struct{}{} }
}

type hasher struct {
	hash   hash.Hash
	buffer []byte
	done   *atomic.Int64
}

func (h hasher) sum(ctx context.Context, path string, limit int64) sum {
	f, err := open(path)
	if err != nil {
		return sum{err: err}
	}
	defer f.Close()
	h.hash.Reset()
	var size int64
	for {
		if err := ctx.Err(); err != nil {
			return sum{err: err}
		}
		if max(size, f.size) > limit {
			return sum{err: errTooLarge}
		}
		n, err := f.Read(h.buffer)
		if err != nil && !errors.Is(err, io.EOF) {
			return sum{err: err}
		}
		h.hash.Write(h.buffer[:n])
		h.done.Add(int64(n))
		// A short read that reaches the stated size is the end, which saves a call.
		size += int64(n)
		if n == 0 || size == f.size && n < len(h.buffer) {
			raw := h.hash.Sum(h.buffer[:0])
			text := hex.AppendEncode(append(raw[len(raw):], digestPrefix...), raw)
			return sum{digest: string(text), size: size, stamp: f.stamp}
		}
	}
}

// registeredEndings returns "LF" or "CRLF" if the file, with all its lines ended
// so, is the registered one, and otherwise "".
func registeredEndings(ctx context.Context, e Entry) string {
	f, err := open(e.Path)
	if err != nil {
		return ""
	}
	defer f.Close()
	lf, crlf := sha256.New(), sha256.New()
	both := io.MultiWriter(lf, crlf)
	for r := bufio.NewReader(io.LimitReader(f, readLimit(e.Size))); err == nil; err = errors.Join(err, ctx.Err()) {
		var line []byte
		line, err = r.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			// The last byte may be the CR of a CRLF.
			line, err = line[:len(line)-1], r.UnreadByte()
		}
		line, ended := bytes.CutSuffix(line, []byte("\n"))
		if ended {
			line = bytes.TrimSuffix(line, []byte("\r"))
		}
		_, _ = both.Write(line)
		if ended {
			lf.Write([]byte("\n"))
			crlf.Write([]byte("\r\n"))
		}
	}
	switch e.SHA256 {
	case hex.EncodeToString(lf.Sum(nil)):
		return "LF"
	case hex.EncodeToString(crlf.Sum(nil)):
		return "CRLF"
	}
	return ""
}
