package state

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/titanous/json5"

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
	// Task is [TaskText] or [TaskDigest]. By default, a job's task is text and a turn's prompt is a digest.
	Task string `json:"task" oneof:"text digest"`
	Keep Period `json:"keep"`
}

// TaskText puts tasks and prompts in the record. TaskDigest puts their digests there, and leaves their text on the host.
const TaskText, TaskDigest = "text", "digest"

// Retention is how long a job's folder is kept after its record was acknowledged. The default leaves five weeks for a year's audit.
func (r RecordSettings) Retention() time.Duration { return cmp.Or(time.Duration(r.Keep), 400*day) }

const day = 24 * time.Hour

// A Period is a whole number of days, written as "400d".
type Period time.Duration

// UnmarshalJSON reads a period in JSON5.
func (p *Period) UnmarshalJSON(value []byte) error {
	var text string
	err := json5.Unmarshal(value, &text)
	digits, inDays := strings.CutSuffix(text, "d")
	days, _ := strconv.Atoi(digits) // what is no number is out of range
	if err != nil || !inDays || days < 1 || days > 36500 {
		return errPeriod
	}
	*p = Period(time.Duration(days) * day)
	return nil
}

var errPeriod = errors.New(`a number of days from "1d" to "36500d", in quotes, such as "400d"`)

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
