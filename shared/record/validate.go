package record

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Validate returns the first way in which r breaks the format. Errors name the
// member and never quote its value.
func (r *Record) Validate() error { return KindOf(VerExecution).validate(r) }

func (r *Record) check() error {
	listed := int64(len(r.Subject.FilesTouched.Or(nil)))
	if r.Subject.FilesTouchedCount.Or(listed) < listed {
		return errors.New("subject.files_touched_count must be at least the number of paths listed")
	}
	return nil
}

func (k *Kind) validate(b body) error {
	if !ValidID(b.header().OrgID) {
		return errors.New("org_id must be " + IDRule)
	}
	if err := k.Root().walk(reflect.ValueOf(b).Elem(), (*Member).validate); err != nil {
		return err
	}
	if err := b.check(); err != nil {
		return err
	}
	if !k.hasID(b) {
		return errors.New("record_id must be " + k.IDRule)
	}
	return nil
}

func (m *Member) validate(field reflect.Value) error {
	value, known := m.open(field)
	switch {
	case !known && m.Known:
		return fmt.Errorf("%s must be given", m.Path)
	case !known:
		return nil
	case m.Type == TypeString:
		return m.validateString(value.String())
	case m.Type == TypeCount && value.Int() < 0, m.Type == TypeNumber && !(value.Float() >= 0):
		return fmt.Errorf("%s must not be negative", m.Path)
	case m.Type == TypeList && m.Max > 0 && value.Len() > m.Max:
		return fmt.Errorf("%s must list at most %d entries; it has %d", m.Path, m.Max, value.Len())
	}
	return nil
}

func (m *Member) validateString(s string) error {
	var rule string
	switch form := forms[m.Form]; {
	case m.Max > 0 && len(s) > m.Max:
		return fmt.Errorf("%s must be at most %d bytes; it is %d", m.Path, m.Max, len(s))
	case m.OneOf != nil && !slices.Contains(m.OneOf, s):
		rule = "one of " + strings.Join(m.OneOf, ", ")
		if m.Fact {
			rule += ", " + Unknown
		}
	case form.valid != nil && !form.valid(s):
		rule = form.rule
		if m.Fact && !m.Known {
			rule += `, or "unknown"`
		}
	case s == "" && m.Name != "": // a list's item has no name, and may be empty
		rule = "given"
	default:
		return nil
	}
	return fmt.Errorf("%s must be %s", m.Path, rule)
}
