package sandbox

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/countersign/countersign/daemon/internal/agent"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/job/proc"
)

// credentialStores are where people keep access to other systems, from the home
// folder. Package managers' logins aren't among them, since builds need those.
var credentialStores = strings.Fields(`
	.ssh .gnupg .git-credentials .config/git/credentials .config/gh .config/hub .config/glab-cli
	.aws .azure .config/gcloud .boto .s3cfg .oci .config/doctl .config/rclone .kube .docker/config.json
	.vault-token .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json .config/sops
	.pgpass .my.cnf .pypirc .password-store .config/op .local/share/keyrings .local/share/kwalletd
	.mozilla .thunderbird .config/google-chrome .config/chromium .config/microsoft-edge .config/BraveSoftware
	snap/firefox snap/chromium .config/Slack
	.bash_history .zsh_history .local/share/fish/fish_history .psql_history .mysql_history .python_history`)

// agentSettings returns the text of the user's and the administrator's files that can send an
// agent to a cloud. A repository's own don't count: they are no reason to open a store.
func agentSettings(env []string) (text []byte) {
	for _, a := range agent.All {
		for _, path := range a.Login.CloudFiles {
			if !filepath.IsAbs(path) {
				path = agentFolder(a, env) + "/" + path
			}
			more, _ := readSettings(cmp.Or(realPaths(path)...))
			text = append(append(text, more...), '\n')
		}
	}
	return text
}

// agentClouds returns the stores of the clouds that the user sends an agent to.
func agentClouds(o Options) (stores []string) {
	// Each line reads as NAME=VALUE, whether it was a word of the command, a variable or JSON.
	text := strings.NewReplacer(`"`, "", "'", "", ":", "=", ",", "\n", "{", "\n", "}", "\n").Replace(string(agentSettings(o.Env)))
	lines := slices.Concat(strings.Split(text, "\n"), o.Env)
	// Only the words that `env` sets: a later one may be the task, which anyone could have written.
	for i := 1; i < len(o.Agent) && filepath.Base(o.Agent[0]) == "env" && strings.Contains(o.Agent[i], "="); i++ {
		lines = append(lines, o.Agent[i])
	}
	clouds := agent.Collect(func(a *agent.Agent) []agent.Cloud { return a.Login.Clouds })
	for _, line := range lines {
		name, value, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		for _, cloud := range clouds {
			if cloud.ChosenBy(strings.TrimSpace(name), strings.TrimSpace(value)) {
				stores = append(stores, cloud.Store)
			}
		}
	}
	return stores
}

// A credential is a store that only some steps see.
type credential struct {
	path  string
	login bool // the agent and the critic need it
}

// planCredentials finds the stores that the settings don't open to every step.
func (s *Sandbox) planCredentials(o Options) {
	userHome := proc.Getenv(o.Env, "HOME")
	locate := func(name string) string {
		if rest, ok := strings.CutPrefix(name, ".config/"); ok {
			return filepath.Join(configHome(o.Env), rest)
		}
		return filepath.Join(userHome, name)
	}
	readable, opened := realPaths(o.Readable...), realPaths(slices.Concat(o.Readable, o.Writable, []string{o.WorkTree})...)
	logins := agentClouds(o)
	for _, name := range credentialStores {
		for _, path := range realPaths(locate(name)) {
			// A history that is a link to /dev/null must not take that away.
			if info, err := os.Stat(path); err != nil || !info.IsDir() && !info.Mode().IsRegular() || insideAny(path, opened) {
				continue
			}
			s.credentials = append(s.credentials, credential{path, slices.Contains(logins, name)})
			for _, part := range readable {
				if fspath.Inside(part, path) {
					s.always = append(s.always, rule{Kind: shown, Path: part})
				}
			}
		}
	}
	// CI systems leave their token in git's settings, or in a file that those include.
	included, _ := filepath.Glob(filepath.Join(cmp.Or(proc.Getenv(o.Env, "RUNNER_TEMP"), os.DevNull), "git-credentials-*.config"))
	for _, path := range append(realPaths(included...), s.settings...) {
		text, _ := readSettings(path)
		if !bytes.Equal(text, withoutLogins(text)) && !insideAny(path, readable) {
			s.gitLogins = append(s.gitLogins, path)
		}
	}
	// Whoever reaches ssh's agent can log in as the user, to this host too.
	for _, socket := range realPaths(proc.Getenv(o.Env, "SSH_AUTH_SOCK")) {
		s.sshAgent = socket
		s.sshOpen = insideAny(socket, opened) || insideAny(cmp.Or(append(realPaths(locate(".ssh")), locate(".ssh"))...), opened)
	}
}

func insideAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fspath.Inside(path, dir) })
}

var gitLogin = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)^[ \t]*extraheader[ \t]*=.*|(https?://)[^/\s"]+@`)
})

// withoutLogins returns git's settings less their HTTP headers, and the logins in their URLs.
func withoutLogins(text []byte) []byte { return gitLogin().ReplaceAll(text, []byte("$1")) }

// scrubbed returns the files of git's settings that a step sees without their logins.
func (s *Sandbox) scrubbed(step Step) []string {
	if step.Credentials {
		return nil
	}
	return s.gitLogins
}

// withheld returns the credentials that a step doesn't see.
func (s *Sandbox) withheld(step Step) (paths []string) {
	if step.Credentials {
		return nil
	}
	for _, c := range s.credentials {
		if !c.login || !step.Extra {
			paths = append(paths, c.path)
		}
	}
	if s.sshAgent != "" && !s.sshOpen {
		paths = append(paths, s.sshAgent)
	}
	return paths
}

func configHome(env []string) string {
	return cmp.Or(proc.Getenv(env, "XDG_CONFIG_HOME"), filepath.Join(proc.Getenv(env, "HOME"), ".config"))
}
