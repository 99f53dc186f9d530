//go:build !linux && !darwin

package session

import "errors"

func inspect(int) (processInfo, error) { return processInfo{}, errors.ErrUnsupported }

func whereabouts() (boot, space string) { return "", "" }
