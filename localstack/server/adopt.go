package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/countersign/countersign/functions/ledger"
)

// stillUnsigned is what adoptedFile says while the folder is served with no key.
const stillUnsigned = "--unsigned"

// adopted returns the unsigned heads that the folder's first key may sign over.
// They are noted as the key arrives, so that none made up later is among them. A
// folder that was never served with no key adopts none: its table may be anybody's work.
func (d dataDir) adopted(ctx context.Context, c Config, o Options) ([]string, error) {
	if o.Unsigned {
		return nil, d.write(adoptedFile, stillUnsigned)
	}
	text, err := d.read(adoptedFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if text != stillUnsigned {
		return strings.Fields(text), nil
	}
	orgs, err := d.orgs(o.Orgs)
	if err != nil {
		return nil, err
	}
	heads, err := ledger.UnsignedHeads(ctx, c.Table, orgs...)
	if err != nil {
		return nil, fmt.Errorf("looking for unsigned records: %w", err)
	}
	if len(heads) > 0 {
		c.Log.Warn("this is the folder's first key; its signatures will cover the unsigned records that end at these hashes", "heads", heads)
	}
	return heads, d.write(adoptedFile, strings.Join(heads, "\n"))
}
