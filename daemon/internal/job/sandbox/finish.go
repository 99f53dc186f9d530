package sandbox

import "slices"

// A finish is the part of a plan that is mounted over its rules.
type finish struct {
	Opened     []opening
	Blanked    []string
	RuntimeDir string
}

// finishFor returns a step's finish, and its environment with the variables that go with that.
func (s *Sandbox) finishFor(step Step, env []string) (finish, []string) {
	f := finish{Opened: s.sockets.openings(step), Blanked: s.blanked(step), RuntimeDir: s.sockets.runtimeDir}
	return f, slices.Concat(env, s.sockets.variables(f.Opened)) // of two values, exec takes the last
}

// finishRules returns the rules on which a step's finish depends.
func (s *Sandbox) finishRules(step Step) []rule {
	if step.Role == Delivery {
		// It sees all of the user's programs anyway, but for those in the folders that are emptied.
		programs := slices.DeleteFunc(slices.Clone(s.tools), func(r rule) bool {
			return r.Kind == hidden || !insideAny(r.Path, []string{"/run", s.sockets.runtimeDir})
		})
		return append(s.sockets.rules(), programs...)
	}
	return slices.Concat(s.sockets.rules(), s.secrets().rules)
}
