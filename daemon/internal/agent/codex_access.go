package agent

import (
	"bufio"
	"bytes"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/fspath"
)

const codexChoices = `model model_reasoning_effort service_tier personality notice.* projects.*.trust_level hooks.state.*.trusted_hash
		tui.theme tui.*_nux tui.*_done`

// codexProfile puts back the PATH with which a login shell was started. Codex runs commands in one, the system's
// profile may set another PATH, and the user's own profile, which would mend that, is out of sight.
const codexProfile = `PATH=$(tr '\0' '\n' </proc/$$/environ | sed -n 's/^PATH=//p' | grep . || echo "$PATH")` + "\n"

func addCodexFiles(n *Needs, u *use) {
	n.Copies = append(n.Copies, Copy{Path: u.path("~/.profile"), Text: []byte(codexProfile)})
	n.addCopy(u, u.path(u.Settings.File), "", "")
	// Its shared server would end with the step, and starts by copying the whole program into the home.
	n.addCopy(u, u.path("config.toml"), "mcp_servers", codexChoices, func(all members) {
		setMember(all, []string{"features", "daemon_auto_start"}, false)
	})
	profiles, _ := fs.Glob(os.DirFS(u.folder()), "*.toml") // the pattern is ours
	for _, file := range u.paths(profiles...) {
		n.addCopy(u, file, "mcp_servers", codexChoices)
	}
	tree := fspath.Real(u.workTree)
	n.Shares = append(n.Shares, Share{Folder: u.path("sessions"), Grows: true, Belongs: func(name string, text io.Reader) bool {
		return strings.HasSuffix(name, ".jsonl") && codexBeganIn(text, tree)
	}})
	for file, member := range map[string]string{"history.jsonl": "session_id", "session_index.jsonl": "id"} {
		n.Lists = append(n.Lists, List{u.path(file), func(line []byte, sessions map[string]bool) bool {
			var all members
			_ = json.Unmarshal(line, &all) // then it names no session
			id, _ := all[member].(string)
			return sessions[id]
		}})
	}
}

// codexBeganIn reports whether a transcript is of a session that began in tree.
func codexBeganIn(transcript io.Reader, tree string) bool {
	r := bufio.NewReader(io.LimitReader(transcript, maxSettings))
	quoted, err := json.Marshal(tree)
	// The first line is long, and names the folder early. Most are of other projects, and needn't be parsed.
	if head, _ := r.Peek(r.Size()); err != nil || !bytes.Contains(head, quoted[:len(quoted)-1]) {
		return false
	}
	line, _ := r.ReadBytes('\n') // a part of one doesn't parse
	var first struct {
		Payload struct {
			Cwd string `json:"cwd"`
		} `json:"payload"`
	}
	return json.Unmarshal(line, &first) == nil && isIn(first.Payload.Cwd, tree)
}
