package attest

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
)

// clean makes every piece of free text valid UTF-8, free of secrets and within its limit.
func (d *draft) clean() {
	intent, spec, subject, run, guard := &d.Intent, &d.GoverningSpec, &d.Subject, &d.Execution, &d.Verification
	subject.Repo = record.Known(record.RepoName(subject.Repo.Or("")))
	if u, err := url.Parse(d.Delivery.PRURL.Or("")); err == nil && u.User != nil {
		u.User = nil
		d.Delivery.PRURL = record.Known(u.String())
	}
	cleanText(record.MaxTask, &intent.Task)
	cleanText(record.MaxCommand, &spec.PlanSummary, &guard.TestCmd)
	cleanText(record.MaxName, &intent.Source, &intent.SubmittedBy, &spec.PlannerModel, &spec.PlannerProvider, &spec.ReferenceMode,
		&subject.Repo, &subject.Ref, &run.Sandbox.Runtime, &run.Sandbox.Network, &d.Delivery.PRURL)
	cleanText(record.MaxWord, &guard.FinalOutcome)
	guard.Dir = record.Known(record.Shorten(escapePath(guard.Dir.Or("")), record.MaxCommand))

	// Redacting or cutting could give two jobs one key, and the second would be refused.
	if key := intent.IdempotencyKey.Or(""); safeText(key, record.MaxName) != key {
		intent.IdempotencyKey = record.Known(canon.Digest([]byte(key)))
	}

	edit(&spec.ReferenceJobIDs, cleanName)
	edit(&subject.FilesTouched, func(path *string) { *path = escapePath(*path) })
	edit(&run.Host.Policy, func(file *record.PolicyFile) { file.Path = escapePath(file.Path) })
	edit(&run.Workers, func(w *record.Worker) {
		cleanText(record.MaxName, &w.WorkerID, &w.ActorModel, &w.CriticModel, &w.Provider)
		edit(&w.DependsOn, cleanName)
		edit(&w.Steps, func(step *record.Step) {
			cleanText(record.MaxWord, &step.Phase, &step.Outcome)
			cleanText(record.MaxReasons, &step.Reasons)
		})
	})
}

// edit changes each item in a copy of a list.
func edit[T any](list *record.Fact[[]T], change func(*T)) {
	if items, ok := list.Get(); ok {
		items = slices.Clone(items)
		for i := range items {
			change(&items[i])
		}
		*list = record.Known(items)
	}
}

func cleanText(limit int, facts ...*record.Text) {
	for _, fact := range facts {
		if text, ok := fact.Get(); ok {
			*fact = record.Known(safeText(text, limit))
		}
	}
}

func cleanName(name *string) { *name = safeText(*name, record.MaxName) }

// safeText cuts last, because half a secret is no longer recognised as one.
func safeText(text string, limit int) string {
	return record.Shorten(redact.String(escapeText(text)), limit)
}

func escapeText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var out []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			out = fmt.Appendf(out, `\x%02x`, text[0])
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return string(out)
}

// escapePath quotes a path that isn't UTF-8, and one that could be taken for
// such a quoted path, so that two paths never read the same.
func escapePath(path string) string {
	if utf8.ValidString(path) && !strings.HasPrefix(path, `"`) {
		return path
	}
	return strconv.Quote(path)
}
