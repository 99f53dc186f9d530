package trail

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/trailfile"
)

// Limits, in bytes.
const (
	maxName, maxTarget, maxRefusal = 128, 4 << 10, 1 << 10
	// maxWrites is for one call's paths together.
	maxWrites = 64 << 10
	// Notes that have reached maxNotes take only brief ones. Those end at maxBrief, which bounds the memory that pairing takes.
	maxNotes = 2 * trailfile.MaxSize
	maxBrief = 2 * maxNotes
)

// Notes is the file that hooks append to while the agent works.
type Notes string

// A note is the start of a call or, with an Outcome, its end.
type note struct {
	At time.Time `json:"at"`
	// Key is the same for a call's start and end. Unless ByID, it is the same for a call that is made again too.
	Key  string `json:"key"`
	ByID bool   `json:"by_id,omitzero"`
	// Payload tells a hook that was called twice from a call that was made twice.
	Payload string `json:"payload,omitzero"`

	Tool     string `json:"tool,omitzero"`
	Target   string `json:"target,omitzero"`
	Subagent string `json:"subagent,omitzero"`
	Refusal  string `json:"refusal,omitzero"`
	Outcome  string `json:"outcome,omitzero"`
	// Writes are the paths that the call writes, unless it may write Anywhere.
	Writes   []string `json:"writes,omitempty"`
	Anywhere bool     `json:"anywhere,omitzero"`
	// Brief marks a note that has only what it takes to count the call.
	Brief bool `json:"brief,omitzero"`
}

// Add notes the start or the end of a tool call, redacted, and ignores any other event. Any number of processes may call it at once.
// It doesn't wait for the disk, since the agent is waiting for it.
func (n Notes) Add(e agent.Event) error {
	if e.Kind != agent.ToolStarted && e.Kind != agent.ToolEnded {
		return nil
	}
	taken := noteOf(e)
	switch info, err := os.Stat(string(n)); {
	case err != nil:
	case info.Size() >= maxBrief:
		return n.append([]byte("lost"))
	case info.Size() >= maxNotes:
		taken = taken.brief()
	}
	line, err := json.Marshal(taken, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = n.append(line)
	}
	if err != nil {
		return fmt.Errorf("can't note a tool call for the trail: %w", err)
	}
	return nil
}

// append makes one write. The line ending in front closes a line that a crash or a full disk has torn.
func (n Notes) append(line []byte) error {
	open := func() (*os.File, error) { return os.OpenFile(string(n), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600) }
	f, err := open()
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(string(n)), 0o700) == nil {
		f, err = open()
	}
	if err != nil {
		return err
	}
	_, err = f.Write(slices.Concat([]byte{'\n'}, line, []byte{'\n'}))
	return errors.Join(err, f.Close())
}

// read hands take each note in order, and returns how many lines were no note. If there is no file, there are none.
func (n Notes) read(take func(note)) (lost int64, err error) {
	f, _, err := durable.Open(string(n))
	if err != nil {
		return 0, durable.UnlessAbsent(err)
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, maxNotes)
	for lines.Scan() {
		var next note
		switch {
		case len(lines.Bytes()) == 0:
		case json.Unmarshal(lines.Bytes(), &next) != nil || next.Key == "":
			lost++
		default:
			take(next)
		}
	}
	return lost, lines.Err()
}

func noteOf(e agent.Event) note {
	use := e.Use
	n := note{
		At: time.Now(), ByID: use.ID != "", Payload: record.Clip(use.Payload, maxName),
		Tool: safe(use.Tool, maxName), Target: safe(use.Target, maxTarget), Subagent: safe(e.Subagent, maxName),
	}
	identity := []string{e.Session, e.Subagent, n.Tool, n.Target}
	if n.ByID {
		identity = []string{e.Session, use.ID}
	}
	n.Key = fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(identity, "\x00"))))
	switch {
	case e.Kind == agent.ToolStarted:
		n.Refusal = safe(use.Refusal, maxRefusal)
	case use.Outcome == agent.ToolOK, use.Outcome == agent.ToolFailed, use.Outcome == agent.ToolInterrupted:
		n.Outcome = use.Outcome
	default:
		n.Outcome = trailfile.Done
	}
	if len(strings.Join(use.Writes, " ")) <= maxWrites {
		n.Writes = use.Writes
	}
	switch action, _ := agent.FindTool(use.Tool); action {
	case agent.Read, agent.ReadGlobs, agent.Search:
	case agent.Write, agent.Edit, agent.EditOrView, agent.Patch:
		n.Anywhere = len(n.Writes) == 0
	default:
		n.Anywhere = true
	}
	return n
}

func (n note) brief() note {
	short := note{At: n.At, Key: n.Key, ByID: n.ByID, Payload: n.Payload, Outcome: n.Outcome, Anywhere: true, Brief: true}
	if n.Refusal != "" {
		short.Refusal = trailfile.Refused
	}
	return short
}

// safe redacts text and cuts it to the limit. Half a secret isn't recognised as one, so the cut that bounds the work is between words.
func safe(text string, limit int) string {
	if reach := 4 * limit; len(text) > reach {
		text = text[:1+strings.LastIndexAny(text[:reach], " \t\n")] + record.Ellipsis
	}
	return record.Shorten(redact.String(strings.ToValidUTF8(text, "\uFFFD")), limit)
}
