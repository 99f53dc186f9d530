package audit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// A Log appends to the log in one folder. It is safe for concurrent use, and
// any number of processes may have one. It holds nothing open between calls.
type Log struct {
	dir string

	writing sync.Mutex // held by the caller that is writing
	mu      sync.Mutex
	waiting *batch
}

// A batch is the events of the callers who share one sync.
type batch struct {
	events [][]byte
	heads  []Head
	err    error
	done   chan struct{}
}

// Open returns the log in dir, which the first append makes.
func Open(dir string) *Log { return &Log{dir: dir} }

// Append redacts events and logs them, in order and together. They are on disk
// when it returns the head at the last of them. It first repairs what a crash
// left; damage it records, and goes on.
func (l *Log) Append(events ...Event) (Head, error) {
	encoded := make([][]byte, len(events))
	for i, event := range events {
		var err error
		encoded[i], err = event.members()
		if err != nil {
			return Head{}, err
		}
	}
	if len(events) == 0 {
		return Head{}, nil
	}

	l.mu.Lock()
	leader := l.waiting == nil
	if leader {
		l.waiting = &batch{done: make(chan struct{})}
	}
	b := l.waiting
	b.events = append(b.events, encoded...)
	last := len(b.events) - 1
	l.mu.Unlock()

	if leader {
		l.writing.Lock() // the batch grows meanwhile
		b.heads, b.err = l.write(b)
		l.writing.Unlock()
		close(b.done)
	}
	<-b.done
	if b.err != nil {
		return Head{}, fmt.Errorf("can't write the audit log: %w", b.err)
	}
	return b.heads[last], nil
}

func (l *Log) write(b *batch) ([]Head, error) {
	w, err := l.begin()
	l.mu.Lock()
	l.waiting = nil
	l.mu.Unlock()
	if err != nil {
		return nil, err
	}
	defer w.unlock()
	if w.tear.month != "" {
		if err := w.repairTear(); err != nil {
			return nil, err
		}
	}
	if w.damage == "" {
		return w.commit(b.events)
	}
	// Without this event, an append would cover a cut tail whose HEAD was deleted.
	heads, err := w.commit(append([][]byte{notice(ActionDamage, Failed, damageDetail{w.damage})}, b.events...))
	if err != nil {
		return nil, err
	}
	return heads[1:], nil
}

type damageDetail struct {
	Found string `json:"found"`
}

func notice(action, outcome string, detail any) []byte {
	members, _ := Event{Action: action, Outcome: outcome, Source: "audit", Detail: detail}.members() // ours always encode
	return members
}

// A writer holds the log's lock.
type writer struct {
	end
	dir    string
	unlock func()
}

func (l *Log) begin() (w *writer, err error) {
	if err := durable.MkdirAll(l.dir); err != nil {
		return nil, err
	}
	w = &writer{dir: l.dir}
	w.unlock, err = lock(l.dir, syscall.LOCK_EX)
	if err != nil {
		return nil, err
	}
	w.end, err = findEnd(l.dir)
	if err != nil {
		w.unlock()
	}
	return w, err
}

// repairTear writes the event that records a tear over the tear itself, so that a
// crash here leaves only another tear.
func (w *writer) repairTear() error {
	f, size, err := openToWrite(w.tear.path())
	if err != nil {
		return err
	}
	defer f.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, io.NewSectionReader(f, w.tear.offset, size)); err != nil {
		return err
	}
	_, err = w.commit([][]byte{notice(ActionTear, Warn, map[string]any{
		"file": w.tear.name(), "bytes": size - w.tear.offset, "digest": canon.FormatDigest(sum.Sum(nil)),
	})})
	return err
}

// commit writes lines with one sync, then HEAD.
func (w *writer) commit(events [][]byte) (heads []Head, err error) {
	ts := record.Timestamp(time.Now())
	target := file{dir: w.dir, month: max(ts[:monthSize], w.head.Month)}
	if w.tear.month != "" {
		target.month = w.tear.month
	} else if len(w.files) > 0 {
		target.month = max(target.month, w.files[len(w.files)-1].month)
	}
	if err := w.prepare(ts, target.month); err != nil {
		return nil, err
	}

	size := 0
	for _, members := range events {
		size += len(members) + 256
	}
	text, heads := make([]byte, 0, size), make([]Head, len(events))
	for i, members := range events {
		var line sum
		text, line = appendLine(text, ts, w.head.Seq+1, members, w.head.LineHash)
		w.head = w.head.next(target.month, ts, w.head.Seq+1, line)
		heads[i] = w.head
	}
	if err := w.put(target, text); err != nil {
		return nil, err
	}
	w.headSize, err = writeHead(w.dir, w.head, w.headSize)
	return heads, err
}

// prepare writes what must be on disk before the next line is.
func (w *writer) prepare(ts, month string) (err error) {
	if w.headSize == 0 && w.damage == "" {
		// A new log gets its HEAD first, so that lines with no HEAD are never a crash's doing.
		w.headSize, err = writeHead(w.dir, w.head.next(month, ts, 0, noLine), 0)
		if err != nil {
			return err
		}
	}
	if w.unended {
		last := w.files[len(w.files)-1]
		for i := len(w.files) - 2; last.size == 0; i-- {
			last = w.files[i]
		}
		if err := w.put(last, []byte{'\n'}); err != nil {
			return err
		}
		w.unended = false
	}
	if w.head.Seq > 0 && ts[:daySize] > w.head.Day {
		return closeDay(w.dir, w.head)
	}
	return nil
}

// put adds text to a month's file, over any tear, and syncs it.
func (w *writer) put(m file, text []byte) error {
	f, size, err := openToWrite(m.path())
	if err != nil {
		return err
	}
	defer f.Close()
	torn := w.tear.month != ""
	if torn {
		// One byte of it stays until it is overwritten, and no newline that zeros came before.
		size, w.tear.month = w.tear.offset, ""
		if err := f.Truncate(size + 1); err != nil {
			return err
		}
	}
	_, err = f.WriteAt(text, size)
	if err != nil && !torn {
		_ = f.Truncate(size) // on a full disk; if this fails too, the next append finds a tear
	}
	return cmp.Or(err, f.Sync())
}
