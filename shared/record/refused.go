package record

// Rejected reports whether a critic's last verdict on a worker's change was to reject it.
func (r *Record) Rejected() bool {
	for _, worker := range r.Execution.Workers.Or(nil) {
		rejected := false
		for _, step := range worker.Steps.Or(nil) {
			if Is(step.Phase, PhaseCritic) && (Is(step.Outcome, OutcomeRejected) || Is(step.Outcome, OutcomeApproved)) {
				rejected = Is(step.Outcome, OutcomeRejected)
			}
		}
		if rejected {
			return true
		}
	}
	return false
}

// Refused reports whether the job's work was turned down in a way that no later job clears: by its critic, or by the integrity gate.
func (r *Record) Refused() bool {
	return r.Rejected() || Is(r.Execution.Host.Integrity, IntegrityFailed)
}

// WroteNothing reports whether the record is known to be of a test alone.
func (r *Record) WroteNothing() bool {
	workers, listed := r.Execution.Workers.Get()
	return listed && len(workers) == 0 || r.Subject.Unchanged()
}

// Unchanged reports whether the trees, or the count of files, say that the job left all as it was.
func (s *Subject) Unchanged() bool {
	return s.BaseTree.IsKnown() && s.BaseTree == s.HeadTree || Is(s.FilesTouchedCount, 0)
}
