package job

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/canon"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

const maxPlan = 16 << 20

// A Plan is a plan's exact bytes, and what a record says of them.
type Plan struct {
	Bytes []byte
	Spec  record.GoverningSpec
}

// ReadPlan reads a plan: a JSON object, or else prose.
func ReadPlan(r io.Reader) (Plan, error) {
	exact, err := io.ReadAll(io.LimitReader(r, maxPlan+1))
	if err != nil {
		return Plan{}, err
	}
	if len(exact) > maxPlan {
		return Plan{}, fmt.Errorf("it is over the limit of %d MiB; keep bulky material in other files", maxPlan>>20)
	}
	text, err := io.ReadAll(saved.Text(bytes.NewReader(exact)))
	if err != nil {
		return Plan{}, err
	}
	p := Plan{Bytes: exact}
	text = bytes.TrimSpace(bytes.TrimLeft(text, "\ufeff"))
	// A plan that starts with one block of code and ends with another is not in a fence.
	if fenced := regexp.MustCompile(fence).FindSubmatch(text); fenced != nil && !bytes.Contains(fenced[1], []byte("\n```")) {
		text = bytes.TrimSpace(fenced[1])
	}
	// A failed download must not go on record as the job's plan.
	if err := cmp.Or(saved.Misplaced(text, saved.Empty, saved.Array, saved.Page), saved.CheckCount(text)); err != nil {
		return Plan{}, err
	}
	switch {
	case len(text) == 0:
		return Plan{}, errors.New("it is empty; write the plan first, or leave out --plan")
	case regexp.MustCompile(jsonStart).Match(text):
		p.Spec, err = planManifest(text)
		if err != nil {
			return Plan{}, fmt.Errorf("it starts as JSON but can't be read: %w\n"+
				"Correct it; summary and the planner's names are strings, and reference_job_ids a list of them", err)
		}
	case text[0] != '[' && bytes.IndexByte(text, 0) < 0: // a JSON array or a binary file has no title
		p.Spec.PlanSummary = planTitle(text)
	}
	p.Spec.PlanManifestHash = record.Known(canon.Digest(exact))
	return p, nil
}

func planManifest(text []byte) (record.GoverningSpec, error) {
	var m struct {
		record.GoverningSpec
		Summary record.Text `json:"summary"`
	}
	err := json.Unmarshal(text, &m)
	m.PlanSummary = cmp.Or(m.PlanSummary, m.Summary)
	return m.GoverningSpec, err
}

const (
	// A model puts its answer in a code fence.
	fence = "(?s)\\A```\\w*\\s(.*)```\\z"
	// Comments make it broken JSON, and not prose with a comment for its title.
	jsonStart   = `\A(//.*\s*|/\*(?s:.*?)\*/\s*)*\{`
	frontMatter = `(?s)\A---\s*\n.*?\n[ \t]*---\s*\n`
)

// planTitle is the first line that says something.
func planTitle(text []byte) record.Text {
	body := text[len(regexp.MustCompile(frontMatter).Find(text)):]
	for line := range bytes.FieldsFuncSeq(body, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if words := strings.TrimSpace(strings.TrimLeft(string(line), " \t#")); words != "" && !strings.HasPrefix(words, "```") {
			return record.Known(words)
		}
	}
	return record.Text{}
}
