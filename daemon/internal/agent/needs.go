package agent

// Needs are what an agent's program must have inside the sandbox. Paths are absolute, and needn't exist.
type Needs struct {
	// Folders are where it keeps its files. They must be there and writable, but only what is listed below is the user's.
	Folders []string
	// Settings can be read, and writes to them don't last.
	Settings []string
	// Logins are files whose writes must last, since a refreshed token spends the old one.
	Logins []string
	// History are the folders of its sessions in this work tree. Writes to them last.
	History []string
	// Variables are patterns, for [path.Match], of the variables that it gets.
	Variables []string
	// Hosts are its model's service and that of its login, each as HOST, HOST:PORT or *.DOMAIN.
	Hosts []string
	// Usual are hosts that it asks for and does well without.
	Usual []string
}

// NeedsOf returns the needs of the known agents that a command runs in dir, of a user with that environment.
func NeedsOf(argv []string, dir, workTree string, env []string) Needs {
	return Needs{}
}
