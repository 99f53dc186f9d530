package git

import (
	"context"
	"errors"

	"github.com/countersign/countersign/daemon/internal/state"
)

// A Moment is a work tree at one time. It can be kept as JSON.
type Moment struct {
	// Tree has the uncommitted files too.
	Tree string `json:"tree"`
	// Head is the commit at HEAD, and Branch the one that HEAD is on.
	Head   string `json:"head,omitzero"`
	Branch string `json:"branch,omitzero"`
}

// TakeMoment takes the work tree at top as its user's git sees it, and changes neither the index nor a ref.
// Any number of processes may call it at once.
func TakeMoment(context.Context, state.Home, string) (Moment, error) {
	return Moment{}, errors.ErrUnsupported
}

// Moment takes the work tree as it is now, under the settings that it had when r was opened. The agent may be running.
func (r *Repo) Moment(context.Context) (Moment, error) { return Moment{}, errors.ErrUnsupported }
