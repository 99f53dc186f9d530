package verify

import (
	"errors"
	"fmt"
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

// checkAll yields each record's own result, in order, working a few batches ahead. Each batch is
// checked under a copy of t as it then stands, so one that was under way may not know of a new key.
func checkAll(first *batch, values *saved.Values, t *trust) iter.Seq2[checked, error] {
	return func(yield func(checked, error) bool) {
		go first.check(*t)
		queue := []*batch{first}
		for ended := first.err != nil; !ended || len(queue) > 0; {
			if !ended && len(queue) < min(2*runtime.GOMAXPROCS(0), 16) {
				b := readBatch(values)
				go b.check(*t)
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
		r := t.check(text, b.results[i].line)
		if t.visit != nil && r.failure == nil {
			r.passed = t.visit(r.doc)
		}
		b.results[i] = r
	}
}

func streamError(err error, line int) error {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	mistake, isMistake := errors.AsType[saved.Mistake](err)
	switch {
	case isMistake:
		return &Failure{Rule: RuleNotARecord, Line: line, Detail: mistake.Error(), cause: mistake}
	case errors.Is(err, saved.ErrEncoding):
		return &Failure{Rule: RuleEncoding, Line: line, Detail: saved.ErrEncoding.Error()}
	case errors.Is(err, saved.ErrTooLarge):
		return &Failure{Rule: RuleTooLarge, Line: line,
			Detail: "one JSON value is over the limit of 2 MiB; a chain is one record after another, and not an array"}
	case isSyntax && errors.Is(err, io.ErrUnexpectedEOF):
		return &Failure{Rule: RuleSyntax, Line: line, Detail: "the JSON ends early: the file was probably cut short"}
	case isSyntax && syntax.Err.Error() == "exceeded max depth": // jsontext exports no value for it
		return &Failure{Rule: RuleTooDeep, Line: line, Detail: fmt.Sprintf("nested more than %d levels deep", canon.MaxDepth)}
	case isSyntax:
		return &Failure{Rule: RuleSyntax, Line: line, Detail: fmt.Sprintf("not valid JSON: %v; %s", syntax.Err, saved.GetAgain)}
	}
	return err
}
