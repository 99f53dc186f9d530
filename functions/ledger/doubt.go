package ledger

import "context"

// Doubting returns the admin links that put a host's sealed record in doubt, or none.
func (l *Ledger) Doubting(ctx context.Context, org string, signed Sealed) ([]Sealed, error) {
	s, err := l.standingOf(ctx, org, signed)
	if err != nil {
		return nil, err
	}
	return s.doubts(signed.Seq), nil
}
