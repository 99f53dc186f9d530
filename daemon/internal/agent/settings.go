package agent

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/saved"
)

const maxSettings = 16 << 20

// Settings names the JSON files that take an agent's hooks.
type Settings struct {
	// File is the user's, in the agent's folder.
	File string
	// Managed is the administrator's, which ManagedMac replaces on macOS, and ManagedVariable moves.
	Managed, ManagedMac, ManagedVariable string
	// Personal is the one that people keep in a repository, out of git.
	Personal string
	// Comments is set if they may hold comments, and ByteOrderMark if they may start with one.
	Comments, ByteOrderMark bool
	// Preferences are the only members that the integrity gate lets change.
	Preferences []Preference
}

// A Site is an agent on this host, as one installation of the hook sees it.
type Site struct {
	*Agent
	// Dir is its folder.
	Dir, UserFile, ManagedFile string
	// Managed is set if the hook goes in ManagedFile.
	Managed bool
	// WorkDir is the working folder, and Top that of its repository, or else WorkDir again.
	WorkDir, Top string
	// Entries are our hooks, one for each of its events.
	Entries []Entry
}

// An Entry is one of our hooks in a settings file. It has place Index in group Group of its event's list.
type Entry struct {
	Event, Matcher string
	Handler        Handler
	Group, Index   int
}

// Locate finds the agent's files by this process's environment. root stands for / in the managed file's path.
func (a *Agent) Locate(userHome, root string) (*Site, error) {
	dir, err := filepath.Abs(a.Folder.Path(userHome, os.Getenv))
	if err != nil {
		return nil, err
	}
	managed := a.Settings.Managed
	if runtime.GOOS == "darwin" {
		managed = cmp.Or(a.Settings.ManagedMac, managed)
	}
	managed = cmp.Or(os.Getenv(a.Settings.ManagedVariable), filepath.Join(root, managed))
	return &Site{Agent: a, Dir: dir, UserFile: filepath.Join(dir, a.Settings.File), ManagedFile: managed}, nil
}

// ReadFile returns a settings file's text, which is empty if there is no such file.
func ReadFile(path string) ([]byte, error) {
	f, _, err := durable.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := saved.ReadAll(f, maxSettings)
	if err != nil {
		return nil, fmt.Errorf("can't read %s: %w", path, err)
	}
	return text, nil
}

const stringOrComment = `"(?:\\.|[^"\\])*"|//.*|(?s:/\*.*?\*/)`

func blankComments(text []byte) []byte {
	return regexp.MustCompile(stringOrComment).ReplaceAllFunc(text, func(match []byte) []byte {
		if match[0] == '"' {
			return match
		}
		return bytes.Repeat([]byte(" "), len(match))
	})
}

// Read decodes a file as strictly as its agent does, which would ignore one that it can't parse. It returns the file's text.
func (s Settings) Read(path string, into any) ([]byte, error) {
	text, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return s.decode(path, text, into)
}

func (s Settings) decode(path string, text []byte, into any) ([]byte, error) {
	plain := text
	if s.Comments {
		plain = blankComments(text)
	}
	if len(bytes.TrimSpace(plain)) == 0 {
		return text, nil
	}
	if err := saved.CheckCount(plain); err != nil {
		return nil, Unparsed(path, err)
	}
	if err := json.Unmarshal(plain, into); err != nil {
		return nil, Unparsed(path, err)
	}
	return text, nil
}

// Unparsed is the error for a settings file that stops an installation.
func Unparsed(path string, err error) error {
	return fmt.Errorf("can't parse %s: %w\nNothing was changed; mend that file and run this again", path, err)
}

// managedOnly is the obstacle of a file that allows only the administrator's hooks.
func managedOnly(file string) string {
	return file + " shuts out users' hooks: an administrator must run this command with --managed."
}
