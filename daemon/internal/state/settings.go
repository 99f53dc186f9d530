package state

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/saved"
)

// Settings holds every setting. To add one, add a field: its json tag is its key,
// its zero value its default, and a oneof tag lists the strings that it allows.
type Settings struct {
	Record    RecordSettings    `json:"record"`
	Integrity IntegritySettings `json:"integrity"`
	Exec      ExecSettings      `json:"exec"`
	Sandbox   SandboxSettings   `json:"sandbox"`
}

// ExecSettings says which of an agent's commands need a person's approval.
type ExecSettings struct {
	// Ask are patterns for commands.
	Ask []string `json:"ask"`
}

// SandboxSettings opens more to every step of a job. Paths are absolute or start with ~/.
type SandboxSettings struct {
	Writable []string `json:"writable"`
	Hidden   []string `json:"hidden"`
	Readable []string `json:"readable"`
	// Env are names of variables, in which * stands for anything.
	Env []string `json:"env"`
	// Sockets are Unix sockets and devices.
	Sockets []string `json:"sockets"`
	// Network are hosts, each as HOST, HOST:PORT or *.DOMAIN.
	Network []string `json:"network"`
}

// IntegritySettings says which files are policy.
type IntegritySettings struct {
	// Paths are patterns for files on the host. They take effect at `integrity init`.
	Paths []string `json:"paths"`
	// RepoPaths add to the default patterns for files in a job's repository, for which git is the registry.
	RepoPaths []string `json:"repoPaths"`
}

// RecordSettings says what goes into records.
type RecordSettings struct {
	// Task is "text", the default, or [TaskDigest].
	Task string `json:"task" oneof:"text digest"`
}

// TaskDigest puts a task's digest in the record and leaves its text on the host.
const TaskDigest = "digest"

const maxSettings = 1 << 20

// LoadSettings reads the file at path. A missing file gives the defaults.
func LoadSettings(path string) (Settings, error) {
	f, _, err := durable.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Settings{}, nil
	}
	if err != nil {
		return Settings{}, fmt.Errorf("can't read the settings: %w", err)
	}
	defer f.Close()
	text, err := saved.ReadAll(f, maxSettings)
	if err != nil {
		return Settings{}, fmt.Errorf("can't read the settings in %s: %w", path, err)
	}
	var c Settings
	if err := decodeSettings(text, &c); err != nil {
		if mistake := saved.Misplaced(text, saved.Settings); mistake != nil {
			return Settings{}, fmt.Errorf("%s should hold the settings, but %w", path, mistake)
		}
		return Settings{}, fmt.Errorf("%s, %w", path, err)
	}
	return c, nil
}
