package recordtest

import "github.com/countersign/countersign/shared/record"

// Shape returns a member's type as data, for verifiers in other languages: a type's name, a list
// of its one item, or an object of its members. All but an object may be "unknown" too, so an
// object that may be is wrapped as {"?": object}.
func Shape(m *record.Member) any {
	switch m.Type {
	case record.TypeList:
		return []any{Shape(m.Item)}
	case record.TypeObject:
		members := map[string]any{}
		for _, inner := range m.Members {
			members[inner.Name] = Shape(inner)
		}
		if m.Fact {
			return map[string]any{"?": members}
		}
		return members
	}
	return string(m.Type)
}
