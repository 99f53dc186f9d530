package suite

import "path"

// IsTestFile reports whether a path is named as a test, and not as something that tests read.
func IsTestFile(name string) bool {
	return (isTest(name) || specs.match(name)) && !fixtures.match(name) && !prose[path.Ext(name)] && (isSource(name) || namedAsTest(name))
}

// StillTest reports whether a test that was moved is one under its new name. Runners choose files by name,
// so staying in the tests' folder is not enough.
func StillTest(from, to string) bool {
	return IsTestFile(to) && (namedAsTest(to) || !namedAsTest(from)) && (path.Ext(from) == path.Ext(to) || isSource(to))
}

func namedAsTest(name string) bool {
	return tests.match(path.Base(name)) || specs.match(path.Base(name)) || path.Ext(name) == ".t"
}
