package verify

import (
	"errors"
	"io"
	"iter"
	"runtime"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/saved"
)

// batchBytes is how much text one goroutine checks at a time.
const batchBytes = 128 << 10

type batch struct {
	texts   [][]byte
	results []checked
	err     error // what ended the stream after these records
	done    chan struct{}
}

// checkAll yields each record's own result, in order, working a few batches ahead.
func checkAll(first *batch, values *saved.Values, t trust) iter.Seq2[checked, error] {
	return func(yield func(checked, error) bool) {
		go first.check(t)
		queue := []*batch{first}
		for ended := first.err != nil; !ended || len(queue) > 0; {
			if !ended && len(queue) < min(2*runtime.GOMAXPROCS(0), 16) {
				b := readBatch(values)
				go b.check(t)
				queue, ended = append(queue, b), b.err != nil
				continue
			}
			b := queue[0]
			queue = queue[1:]
			<-b.done
			for _, result := range b.results {
				if !yield(result, nil) {
					return
				}
			}
			if b.err != nil && !errors.Is(b.err, io.EOF) {
				yield(checked{}, b.err)
			}
		}
	}
}

func readBatch(values *saved.Values) *batch {
	b := &batch{done: make(chan struct{})}
	for size := 0; size < batchBytes; {
		text, line, err := values.Next()
		if err != nil {
			b.err = streamError(err, line)
			break
		}
		b.texts, b.results = append(b.texts, text), append(b.results, checked{line: line})
		size += len(text) + 256
	}
	return b
}

func (b *batch) check(t trust) {
	defer close(b.done)
	for i, text := range b.texts {
		b.results[i] = t.check(text, b.results[i].line)
	}
}

func streamError(err error, line int) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, saved.ErrTooLarge):
		return &Failure{Rule: Rule(canon.TooLarge), Line: line, Detail: "one JSON value is larger than any record can be"}
	case isSyntax && errors.Is(err, io.ErrUnexpectedEOF):
		return &Failure{Rule: Rule(canon.Syntax), Line: line, Detail: "the JSON ends early: the file was probably cut short"}
	case isSyntax:
		return &Failure{Rule: Rule(canon.Syntax), Line: line, Detail: "not valid JSON: " + syntax.Err.Error()}
	}
	return err
}

// describeStart names a file that is not JSON at all for what it is.
func describeStart(err error, start []byte) error {
	if RuleOf(err) != Rule(canon.Syntax) {
		return err
	}
	if kind := saved.Describe(start); kind != saved.NotJSON {
		return &Failure{Rule: RuleNotARecord, Detail: "it is " + kind}
	}
	return err
}

// prefix keeps the first bytes written to it.
type prefix []byte

func (p *prefix) Write(data []byte) (int, error) {
	*p = append(*p, data[:min(len(data), 4096-len(*p))]...)
	return len(data), nil
}
