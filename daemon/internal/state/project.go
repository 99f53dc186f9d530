package state

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/saved"
)

// ProjectFile is the name of a project's settings, at the top of its repository.
const ProjectFile = ".countersign.json5"

// A Project is what a team decides for one repository. It follows the rules of [Settings].
// Nothing in it may open the host to a job, since a cloned repository is a stranger's.
type Project struct {
	// Org, API and Keys are for the merge gate where it runs on no enrolled host.
	Org  string   `json:"org"`
	API  string   `json:"api"`
	Keys []string `json:"keys"`
	// Guard runs at the top of the repository.
	Guard string `json:"guard"`
	// Suite are patterns for more files that decide what the guard checks. One that starts with ! takes files out.
	Suite []string `json:"suite"`
	// Network are more hosts that a job may reach. A local or private address among them is ignored.
	Network []string `json:"network"`
	// Checkout is "layered", the default, or [CheckoutFull].
	Checkout string `json:"checkout" oneof:"layered full"`
	// Gate is for `check`, which reads it from the base.
	Gate Gate `json:"gate"`
}

// A Gate is what a project asks of the records that attest its commits.
type Gate struct {
	// Test says what a pull request must have tested: [record.TestAgent], the default, or [record.TestHead].
	Test string `json:"test" oneof:"agent head"`
	// Fleets, if given, are the only ones whose hosts' passes count.
	Fleets []string `json:"fleets"`
}

func (g Gate) check() error {
	if g.Fleets != nil && len(g.Fleets) == 0 {
		return errors.New("gate.fleets is empty, so no pass could count; name a fleet, or leave it out")
	}
	for _, fleet := range g.Fleets {
		if !record.ValidID(fleet) {
			return fmt.Errorf("gate.fleets has %.60q, and a fleet's id is %s", fleet, record.IDRule)
		}
	}
	return nil
}

// CheckoutFull gives the guard a checkout of its own, with no layer in it.
const CheckoutFull = "full"

// LoadProject reads the project file in a folder. With none there, it gives the defaults.
func LoadProject(dir string) (Project, error) {
	f, _, err := durable.Open(filepath.Join(dir, ProjectFile))
	if errors.Is(err, fs.ErrNotExist) {
		return Project{}, nil
	}
	if err != nil {
		return Project{}, err
	}
	defer f.Close()
	return ReadProject(f, "in "+dir)
}

// ReadProject reads a project file. where says which copy it is, for errors.
func ReadProject(file io.Reader, where string) (Project, error) {
	var p Project
	text, err := saved.ReadAll(file, maxSettings)
	if err == nil {
		err = decodeSettings(text, &p)
	}
	if err == nil {
		err = p.Gate.check()
	}
	if errors.Is(saved.Misplaced(text), saved.ErrEncoding) {
		err = saved.ErrEncoding
	}
	if err != nil {
		return Project{}, fmt.Errorf("%s %s, %w\nMend the file, or delete it and run `countersign init`", ProjectFile, where, err)
	}
	return p, nil
}
