// Package release says which build of Countersign is running.
package release

import (
	"cmp"
	"runtime"
	"runtime/debug"
)

// version is set by the Makefile. `go install` leaves it empty and records the module's version instead.
var version string

// A Build describes the running program.
type Build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Current returns the running program's build.
func Current() Build {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return Build{cmp.Or(version, module, "(devel)"), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
}

// String gives the version, the compiler and the platform on one line.
func (b Build) String() string { return b.Version + " " + b.Go + " " + b.Platform }
