//go:build !linux && !darwin

package fspath

func keepsChangeTimes(string) bool { return false }
