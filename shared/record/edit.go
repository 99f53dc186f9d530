package record

import (
	"reflect"
	"slices"
)

// EditStrings replaces each known string of r with what change makes of it.
// It writes into copies of the lists, which r may share with another record.
func (r *Record) EditStrings(change func(m *Member, s string) string) {
	edit(KindOf(VerExecution).Root(), r, editStrings(change))
}

// EditStrings is [Record.EditStrings] for a verdict.
func (v *Verdict) EditStrings(change func(m *Member, s string) string) {
	edit(KindOf(VerVerdict).Root(), v, editStrings(change))
}

// CutLists cuts each list of r to the most items that the format allows, and
// returns the paths of those that it cut. It too writes into copies.
func (r *Record) CutLists() (paths []string) {
	edit(KindOf(VerExecution).Root(), r, func(m *Member, _, value reflect.Value) {
		if m.Type != TypeList || m.Max == 0 || value.Len() <= m.Max {
			return
		}
		value.SetLen(m.Max)
		if !slices.Contains(paths, m.Path) {
			paths = append(paths, m.Path)
		}
	})
	return paths
}

// An editor changes a known member. value is what field holds.
type editor func(m *Member, field, value reflect.Value)

func editStrings(change func(*Member, string) string) editor {
	return func(m *Member, field, value reflect.Value) {
		switch {
		case m.Type == TypeString && m.Fact:
			field.Set(reflect.ValueOf(Known(change(m, value.String()))))
		case m.Type == TypeString:
			field.SetString(change(m, value.String()))
		}
	}
}

func edit(root *Member, pointer any, change editor) {
	_ = root.walk(reflect.ValueOf(pointer).Elem(), func(m *Member, field reflect.Value) error {
		value, known := m.open(field)
		if !known {
			return nil
		}
		change(m, field, value)
		if m.Type == TypeList && value.Len() > 0 {
			value.Set(reflect.AppendSlice(reflect.Zero(value.Type()), value))
		}
		return nil
	})
}
