// Package members digests an agent's settings file without its preferences, and says how two such files differ.
package members

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

const (
	// MaxFile is the size of the largest settings or personal file that is read.
	MaxFile = 16 << 20

	maxName, maxValue = 120, 4000
	maxDepth          = 16
	hidden            = "(hidden)"
)

// A File is what counts of a settings file.
type File struct {
	// SHA256 is, in hex, that of the RFC 8785 form of the members that aren't preferences.
	// For a file that can't be parsed, or whose agent has no preferences, it is that of the bytes.
	SHA256 string
	// Parsed is set if the agent reads the file just as we do.
	Parsed bool
	// Unparsed says why not, and quotes none of the file.
	Unparsed string

	members map[string]any
}

// Read takes a file of a's. With a nil agent it is no settings file, and all its bytes count.
func Read(a *agent.Agent, text []byte) File {
	f := File{SHA256: Sum(text)}
	if a == nil {
		return f
	}
	members, err := a.ParseSettings(text)
	if err != nil {
		f.Unparsed = whyUnparsed(text, err)
		return f
	}
	a.DropPreferences(members)
	canonical, err := canonicalForm(members)
	if err != nil {
		return f
	}
	f.Parsed, f.members = true, members
	if len(a.Settings.Preferences) > 0 {
		f.SHA256 = Sum(canonical)
	}
	return f
}

func whyUnparsed(text []byte, err error) string {
	switch {
	case errors.Is(err, saved.ErrTooLarge):
		return err.Error()
	case errors.Is(err, jsontext.ErrDuplicateName):
		return "a member is repeated"
	case bytes.HasPrefix(text, []byte("\ufeff")) || !utf8.Valid(text):
		return "save it as UTF-8 with no byte-order mark"
	}
	return "look for a comment, a stray comma or a missing bracket"
}

// Sum returns the SHA-256 of text, in hex.
func Sum(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

func canonicalForm(value any) (jsontext.Value, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	canonical := jsontext.Value(text)
	err = canonical.Canonicalize()
	return canonical, err
}

// OnlyPreferences reports whether the file has nothing that counts.
func (f File) OnlyPreferences() bool { return f.Parsed && len(f.members) == 0 }

// A List has a file's innermost members by their paths. It holds no secret that could be recognised.
type List map[string]Member

// A Member is one value's digest, and the value as it may be shown.
type Member struct {
	SHA256 string `json:"sha256"`
	Shown  string `json:"shown"`
}

// List returns the members that count, or nil if the file wasn't parsed.
func (f File) List() List {
	if !f.Parsed {
		return nil
	}
	list := List{}
	for name, value := range f.members {
		list.add([]string{name}, quoted(name), value)
	}
	return list
}

// add takes a value, the names of the members that lead to it, and its path as written.
func (l List) add(names []string, path string, value any) {
	object, _ := value.(map[string]any)
	items, _ := value.([]any)
	switch {
	case len(names) >= maxDepth:
		l.put(path, value, hidden)
	case len(object) > 0:
		for name, inner := range object {
			l.add(append(names, name), path+"."+quoted(name), inner)
		}
	case slices.ContainsFunc(items, isContainer):
		for i, inner := range items {
			l.add(append(names, ""), fmt.Sprintf("%s[%d]", path, i), inner)
		}
	default:
		l.put(path, value, shown(names, value))
	}
}

func (l List) put(path string, value any, shown string) {
	text, _ := canonicalForm(value) // the whole file has had one
	l[path] = Member{Sum(text), shown}
}

func isContainer(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return true
	}
	return false
}

// quoted keeps a name from passing for a path.
func quoted(name string) string {
	if name == "" || strings.ContainsAny(name, `.[" `) {
		return strconv.Quote(name)
	}
	return name
}

// shown hides every variable and header, since nothing tells which of them are secret. The redactor judges the rest.
func shown(names []string, value any) string {
	if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, "env") || strings.EqualFold(name, "headers") }) {
		return hidden
	}
	text, err := json.Marshal(map[string]any{names[len(names)-1]: value})
	if err == nil {
		text, err = redact.JSON(text)
	}
	var redacted map[string]jsontext.Value
	if err == nil && json.Unmarshal(text, &redacted) == nil {
		for _, only := range redacted {
			return record.Clip(string(only), maxValue)
		}
	}
	return hidden
}

// A Change is how one member differs. From and To are empty where it is absent.
type Change struct {
	Member string `json:"member"`
	Change string `json:"change"`
	From   string `json:"from,omitzero"`
	To     string `json:"to,omitzero"`
}

// Compare lists the members that differ, by path. It gives none if either list is nil.
func Compare(before, after List) (changes []Change) {
	if before == nil || after == nil {
		return nil
	}
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		from, to, how := before[path], after[path], "changed"
		switch {
		case from.SHA256 == to.SHA256:
			continue
		case from.SHA256 == "":
			how = "added"
		case to.SHA256 == "":
			how = "removed"
		}
		changes = append(changes, Change{record.Clip(redact.String(path), maxName), how, from.Shown, to.Shown})
	}
	return changes
}

// Names says which members changed, and gives no value.
func Names(changes []Change) string {
	const most = 8
	var names []string
	for _, c := range changes[:min(len(changes), most)] {
		names = append(names, c.Member+" "+c.Change)
	}
	if len(changes) > most {
		names = append(names, fmt.Sprintf("and %d more", len(changes)-most))
	}
	return strings.Join(names, ", ")
}
