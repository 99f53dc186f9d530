package audit

import "slices"

type acknowledgement struct {
	Reason string  `json:"reason"`
	Breaks []Break `json:"breaks"`
}

// Acknowledge is the way on after damage. It changes no line: it appends events,
// as by, that name each present break, and returns those breaks. [Verify] then
// lists them apart and no longer fails for them.
func (l *Log) Acknowledge(by Event, reason string, signed ...SignedHead) ([]Break, error) {
	by.Action, by.Outcome = ActionAcknowledge, Warn
	report, err := Verify(l.dir, Options{Signed: signed})
	if err != nil || len(report.Breaks) == 0 {
		return nil, err
	}
	var all []Break
	// Damage at the end takes its lasting form only with the next append, hence a second round.
	for round := 0; round < 3 && len(report.Breaks) > 0; round++ {
		var events []Event
		for breaks := range slices.Chunk(report.Breaks, 100) {
			by.Detail = acknowledgement{reason, breaks}
			events = append(events, by)
		}
		if _, err := l.Append(events...); err != nil {
			return nil, err
		}
		report, err = Verify(l.dir, Options{Signed: signed})
		if err != nil {
			return nil, err
		}
		all = report.Acknowledged
	}
	return all, nil
}
