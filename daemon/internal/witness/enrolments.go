package witness

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/audit"
	"github.com/countersign/countersign/shared/record"
)

// LoggedEnrolments returns the daemon ids under which the log in dir shows its host enrolling.
func LoggedEnrolments(dir string) (ids []string, err error) {
	_, err = audit.Last(dir, "host.", func(e audit.Entry) bool {
		var detail struct {
			ID string `json:"daemon_id"`
		}
		if e.Outcome == audit.OK && json.Unmarshal(e.Detail, &detail) == nil && record.ValidID(detail.ID) {
			ids = append(ids, detail.ID)
		}
		return false
	})
	slices.Sort(ids)
	return slices.Compact(ids), err
}
