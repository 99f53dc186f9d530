package session

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/state"
	"github.com/countersign/countersign/daemon/internal/trail"
)

// lockWait is how long a step waits for another one of the same session, which may be waiting for git.
const lockWait = 10 * time.Second

var (
	anyText    = jsontext.AllowInvalidUTF8(true)
	errDamaged = errors.New("is damaged, so the turns in it are lost")
)

// A folder holds one live session.
type folder struct {
	home state.Home
	// name has a Run's id after a dot, so that an agent in a sandbox can't speak for a session outside it.
	name string
}

func (r Recorder) folder(agentName, id string) folder {
	name := digest(agentName + "\x00" + id)
	if r.Run != nil {
		name += "." + digest(r.Run.ID)
	}
	return folder{r.Home, name}
}

func digest(s string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(s))) }

func pathIn(h state.Home, names ...string) string {
	return filepath.Join(h.Sessions(), filepath.Join(names...))
}

// list names the entries of one of our folders, less those that are half written.
func list(h state.Home, dir string) (names []string, err error) {
	entries, err := os.ReadDir(pathIn(h, dir))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names, durable.UnlessAbsent(err)
}

func liveFolders(h state.Home) (folders []folder, err error) {
	names, err := list(h, "live")
	for _, name := range names {
		folders = append(folders, folder{h, name})
	}
	return folders, err
}

func (f folder) dir() string  { return pathIn(f.home, "live", f.name) }
func (f folder) file() string { return filepath.Join(f.dir(), "session.jsonl") }

// key is the same for a session however it is started.
func (f folder) key() string {
	key, _, _ := strings.Cut(f.name, ".")
	return key
}

func (f folder) isOfRun() bool { return f.name != f.key() }

func (f folder) notes(turnID string) trail.Notes {
	return trail.Notes(filepath.Join(f.dir(), turnID+".notes"))
}

func (f folder) exists() bool                { return exists(f.file()) }
func (f folder) hasNotes(turnID string) bool { return exists(string(f.notes(turnID))) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// touched returns when anything in the folder was last written.
func (f folder) touched() (latest time.Time) {
	entries, _ := os.ReadDir(f.dir())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().After(latest) {
			latest = info.ModTime()
		}
	}
	return latest
}

// read returns the zero session if there is none.
func (f folder) read() (s *session, text []byte, err error) {
	s = &session{}
	text, err = os.ReadFile(f.file())
	if err != nil {
		return s, nil, durable.UnlessAbsent(err)
	}
	_, whole, _ := bytes.Cut(text, []byte("\n"))
	if json.Unmarshal(whole, s) != nil || s.ID == "" {
		return &session{}, text, fmt.Errorf("%s %w", f.file(), errDamaged)
	}
	return s, text, nil
}

// peek returns the session as it stands, or nil. Whoever goes on to change it reports why it can't be read.
func (f folder) peek() *session {
	s, _, err := f.read()
	if err != nil || s.ID == "" {
		return nil
	}
	return s
}

// glance is [folder.peek] for the file's first line, which is the session's [session.outline].
func (f folder) glance() *session {
	file, err := os.Open(f.file())
	if err != nil {
		return nil
	}
	defer file.Close()
	var s session
	if json.UnmarshalDecode(jsontext.NewDecoder(file), &s) != nil || s.ID == "" {
		return nil
	}
	return &s
}

func (s *session) encode() ([]byte, error) {
	outline, outlineErr := json.Marshal(s.outline(), anyText)
	whole, wholeErr := json.Marshal(s, anyText, json.Deterministic(true))
	return slices.Concat(outline, []byte("\n"), whole), errors.Join(outlineErr, wholeErr)
}

// update stores the session as edit leaves it, or removes it once nothing is left to do. A damaged one starts again.
func (f folder) update(ctx context.Context, edit func(*session)) error {
	unlock, err := f.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	s, before, unread := f.read()
	if errors.Is(unread, errDamaged) {
		noteMissed(f.home, anyTree)
	} else if unread != nil {
		return unread
	}
	edit(s)
	if !s.Active && len(s.Ended) == 0 {
		return errors.Join(unread, f.retire(s))
	}
	after, err := s.encode()
	if err == nil && !bytes.Equal(before, after) {
		err = system.write(f.file(), after)
	}
	if err != nil {
		err = &Failure{s.ID, s.Turns, "can't store it", err}
	}
	return errors.Join(unread, err)
}

// lock takes one of 256 locks, which stay when sessions go.
func (f folder) lock(ctx context.Context) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	for {
		unlock, ok := f.home.TryLock("session-" + f.name[:min(2, len(f.name))])
		if ok {
			return unlock, nil
		}
		if unlock == nil {
			return nil, fmt.Errorf("can't write in %s", f.home.Dir)
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("can't get the lock on %s: %w", f.dir(), context.Cause(ctx))
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func (f folder) retire(s *session) error {
	if s.Turns > 0 && s.Hooked {
		turns := max(s.Turns, f.earlierTurns())
		if err := system.write(pathIn(f.home, "past", f.key()), strconv.AppendInt(nil, turns, 10)); err != nil {
			return err
		}
	}
	if err := durable.UnlessAbsent(os.Remove(f.file())); err != nil { // first, so that no session is left without its notes
		return err
	}
	return os.RemoveAll(f.dir())
}

// earlierTurns returns how many turns the session had before it was resumed.
func (f folder) earlierTurns() (turns int64) {
	folders, _ := liveFolders(f.home)
	for _, other := range folders {
		if other.key() != f.key() {
			continue
		}
		if s := other.glance(); s != nil {
			turns = max(turns, s.Turns)
		}
	}
	text, _ := os.ReadFile(pathIn(f.home, "past", f.key()))
	past, _ := strconv.ParseInt(string(text), 10, 64)
	return max(turns, past)
}
