//go:build !linux && !darwin

package fspath

import "time"

// BirthTime is unknown here.
func BirthTime(string) time.Time { return time.Time{} }
