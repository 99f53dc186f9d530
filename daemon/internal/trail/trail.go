// Package trail keeps the list of a job's or a turn's tool calls.
//
// While the agent works, each start and end of a call is a line of its [Notes]. [Seal] pairs them into the file that the record stands for.
package trail

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/trailfile"
)

// File returns the path of the trail in a job's folder.
func File(folder string) string { return filepath.Join(folder, "trail.jsonl") }

// JobNotes returns the notes of a headless job. They are in its folder, so that they outlast a `run` that is killed.
func JobNotes(folder string) Notes { return Notes(filepath.Join(folder, "trail.notes")) }

// Read returns the trail in a job's folder, unchecked.
func Read(folder string) ([]byte, error) { return durable.ReadFile(File(folder), trailfile.MaxSize) }

// Seal makes one trail of the notes, in a job's folder, and returns what the record says of it.
// failed counts the calls of [Notes.Add] that did. If that folder has its trail already, that one stands. Only one process may seal a job.
func Seal(folder string, failed int64, notes ...Notes) (record.Trail, error) {
	text, err := Read(folder)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = write(folder, failed, notes)
	}
	if err != nil {
		return record.Trail{}, fmt.Errorf("can't keep the trail: %w", err)
	}
	t, err := trailfile.Parse(text)
	if err != nil {
		return record.Trail{}, fmt.Errorf("%s is damaged: %w", File(folder), err)
	}
	return t.Summary(text), nil
}

func write(folder string, failed int64, notes []Notes) ([]byte, error) {
	list, err := pair(notes...)
	if err != nil {
		return nil, err
	}
	list.lost += failed
	var salt [trailfile.SaltSize]byte
	_, _ = rand.Read(salt[:]) // it never fails
	t := trailfile.Trail{Header: trailfile.Header{Salt: hex.EncodeToString(salt[:]), Calls: int64(len(list.calls)), Lost: list.lost}}
	for _, c := range list.calls {
		if c.Refusal != "" {
			t.Refused++
		}
		if !c.Brief {
			t.Listed = append(t.Listed, trailfile.Call{
				At: trailfile.Timestamp(c.At), Tool: c.Tool, Target: c.Target, Outcome: c.outcome(), Refusal: c.Refusal, Subagent: c.Subagent,
			})
		}
	}
	text, err := t.Encode()
	if err != nil {
		return nil, err
	}
	return text, durable.WriteFile(File(folder), text)
}
