//go:build !linux && !darwin

package repopolicy

func keepsChangeTimes(string) bool { return false }
