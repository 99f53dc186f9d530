package gateway

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/daemon/internal/state"
)

// Devices is one host's devices. Many processes may use it at once.
type Devices struct {
	home state.Home
	log  *audit.Log
	now  func() time.Time
}

// OpenDevices returns the devices of h.
func OpenDevices(h state.Home) *Devices { return &Devices{h, audit.Open(h.Audit()), time.Now} }

const deviceFileVersion = 1

type deviceFile struct {
	Version int            `json:"version"`
	Devices []*deviceEntry `json:"devices"`
}

func (s *Devices) path() string { return s.home.Devices() }

// List returns the devices and the requests that haven't expired, oldest first.
func (s *Devices) List() ([]Device, error) {
	f, err := s.read()
	devices := make([]Device, len(f.Devices))
	for i, e := range f.Devices {
		devices[i] = e.Device
	}
	return devices, err
}

// Authenticate returns the active device that holds token, or [ErrToken].
func (s *Devices) Authenticate(token string) (Device, error) {
	f, err := s.read()
	if err != nil {
		return Device{}, err
	}
	if e := holder(f.Devices, token); e != nil && e.State == Active {
		return e.Device, nil
	}
	return Device{}, errToken
}

func (s *Devices) read() (f deviceFile, err error) {
	text, err := os.ReadFile(s.path())
	if errors.Is(err, fs.ErrNotExist) {
		return deviceFile{Version: deviceFileVersion}, nil
	}
	if err != nil {
		return deviceFile{}, fmt.Errorf("can't read the paired devices: %w", err)
	}
	if json.Unmarshal(text, &f) != nil || f.Version != deviceFileVersion || slices.Contains(f.Devices, nil) {
		return deviceFile{}, fmt.Errorf("%s is damaged; restore it, or remove it and pair each device again", s.path())
	}
	f.Devices = slices.DeleteFunc(f.Devices, func(e *deviceEntry) bool { return e.expired(s.now()) })
	return f, nil
}

// locked runs change on the current file, with every other writer shut out.
func (s *Devices) locked(change func(*deviceFile) error) error {
	unlock, err := s.home.Lock("devices")
	if err != nil {
		return err
	}
	defer unlock()
	f, err := s.read()
	if err != nil {
		return err
	}
	return change(&f)
}

func (s *Devices) write(f *deviceFile) error {
	text, err := json.Marshal(f, jsontext.WithIndent("  "))
	if err == nil {
		err = durable.WriteFile(s.path(), append(text, '\n'))
	}
	if err != nil {
		return fmt.Errorf("can't save the paired devices: %w", err)
	}
	return nil
}

// grant logs first, so that nothing is ever in force that the log doesn't show.
func (s *Devices) grant(f *deviceFile, event audit.Event) error {
	if _, err := s.log.Append(event); err != nil {
		return fmt.Errorf("nothing was granted: %w", err)
	}
	err := s.write(f)
	if err != nil {
		event.Outcome = audit.Failed
		_, _ = s.log.Append(event) // the caller hears of the first error
	}
	return err
}

// withdraw saves first, so that a broken log keeps nobody's access alive.
func (s *Devices) withdraw(f *deviceFile, event audit.Event) error {
	if err := s.write(f); err != nil {
		return err
	}
	if _, err := s.log.Append(event); err != nil {
		return fmt.Errorf("that is done, but not logged: %w", err)
	}
	return nil
}
