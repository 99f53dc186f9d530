package record

// Values of "execution.session.ending".
const (
	TurnFinished    = "finished"
	TurnInterrupted = "interrupted" // a person stopped it
	TurnFailed      = "failed"      // the agent reported an error
	TurnUnseen      = "unseen"      // the agent reported no end, so the tree was taken later
)

// A Session is a record's place among the turns of an interactive agent.
type Session struct {
	// ID is the agent's own, where it gives one.
	ID Text `json:"id" is:"text,max=name"`
	// Turn counts the session's turns from 1, those without a record too.
	Turn Count `json:"turn"`
	// Ending says how that turn ended.
	Ending Text `json:"ending,omitzero" is:"oneof=finished|interrupted|failed|unseen"`
	// QuietTurns changed nothing. This record's tokens and trail include theirs.
	QuietTurns Count `json:"quiet_turns,omitzero"`
	// MissedTurns, since the record before, could not be recorded.
	MissedTurns Count `json:"missed_turns,omitzero"`
	// Last is set on the record that was made when the agent quit. A resumed session has one for each time.
	Last Fact[bool] `json:"last,omitzero"`
	// CostUSD is the agent's own total for the whole session so far.
	CostUSD Fact[float64] `json:"cost_usd,omitzero"`
}

// A Trail stands for the list of a job's tool calls, which stays on the host.
type Trail struct {
	Hash    Text  `json:"hash" is:"digest"`
	Calls   Count `json:"calls"`
	Refused Count `json:"refused"`
}

// IsTurn reports whether r is of an agent's turn in a session. No guard runs in a turn.
// A test that was asked for inside a session names that session too, but has no worker.
func (r Record) IsTurn() bool {
	return r.Execution.Session.IsKnown() && len(r.Execution.Workers.Or(nil)) > 0
}
