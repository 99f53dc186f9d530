package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/shared/record"
)

const geminiFiles = "{GEMINI.md,settings.json,system.md,.env,commands/**,skills/**,agents/**,policies/**,hooks/**}"

var gemini = Agent{
	Name:    "gemini",
	Title:   "Gemini CLI",
	Package: "@google/gemini-cli",
	Folder:  Folder{Name: ".gemini", Variable: "GEMINI_CLI_HOME", MovesHome: true},
	Settings: Settings{
		File:            "settings.json",
		Managed:         "/etc/gemini-cli/settings.json",
		ManagedMac:      "/Library/Application Support/GeminiCli/settings.json",
		ManagedVariable: "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
		Comments:        true,
		Preferences:     geminiPreferences,
	},
	Hook: Hook{
		Event: "BeforeTool", Matcher: ".*", Handler: Handler{Name: HookName}, TimeoutUnit: time.Millisecond,
		Events: geminiEvents, refine: refineGemini, Obstacles: geminiObstacles,
		Caveat: "Gemini CLI runs hooks only in folders that it trusts",
	},
	Tools: Tools{
		Actions: Actions{
			Write:     {"write_file"},
			Edit:      {"replace"},
			Exec:      {"run_shell_command"},
			Remember:  {"save_memory"},
			Read:      {"read_file"},
			ReadGlobs: {"read_many_files"},
			Search:    {"grep_search", "search_file_content", "glob", "list_directory"},
		},
		PathArguments: []string{"file_path", "absolute_path", "path"},
		DirArguments:  []string{"dir_path", "directory"},
		Memory:        "~/.gemini/GEMINI.md",
	},
	Policy: Policy{
		User:      []string{geminiFiles},
		Rewritten: []string{"policies/auto-saved.toml"},
		Shared:    []string{"~/.agents/skills/**"},
		Repo:      []string{"**/GEMINI.md", "**/.gemini/" + geminiFiles, "**/.agents/skills/**"},
		Personal:  []string{".gemini/.env"},
		Checkouts: []string{".gemini/worktrees"},
	},
	Login: Login{
		Files: []string{"oauth_creds.json", "gemini-credentials.json"},
		Clouds: []Cloud{
			{Setting: "GOOGLE_GENAI_USE_VERTEXAI", Store: ".config/gcloud", Provider: &vertex},
			{Setting: "security.auth.selectedType", Value: "vertex-ai", Store: ".config/gcloud", Provider: &vertex},
		},
		CloudFiles: []string{".env", "settings.json", "/etc/gemini-cli/settings.json"},
	},
	Access: Access{
		Settings: `settings.json GEMINI.md system.md *.md .env trustedFolders.json trusted_hooks.json google_accounts.json installation_id
			state.json keybindings.json policy_integrity.json mcp-server-enablement.json
			commands skills agents policies hooks extensions acknowledgments tmp/bin ~/.agents/skills`,
		Variables: `GEMINI_* GOOGLE_API_KEY GOOGLE_GENAI_* GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL
			GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_PROJECT_ID GOOGLE_CLOUD_LOCATION CODE_ASSIST_ENDPOINT`,
		Family: "GEMINI_*",
		Hosts:  "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com",
		Usual:  "play.googleapis.com www.googleapis.com",
		URLs:   "GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL CODE_ASSIST_ENDPOINT",
		add:    addGemini,
	},
	transcripts: transcripts{read: readGeminiLine, subagents: geminiSubagents},
	readOutput:  readGemini,
}

type geminiProjects struct {
	Slugs map[string]string `json:"projects"`
}

// addGemini gives it a list of projects that has only this one, under the name that it has or would get outside.
func addGemini(n *Needs, u *use) {
	n.addCopy(u, u.path(u.Settings.File), "mcpServers", "model.name ui.theme ide.hasSeenNudge security.auth.selectedType")
	n.addCopy(u, u.path("trustedFolders.json"), "", "*")
	n.addCopy(u, u.path("state.json"), "", "*")

	var all geminiProjects
	file, dir := u.path("projects.json"), fspath.Real(u.dir)
	_, _ = u.Settings.Read(file, &all) // it too starts afresh from a list that it can't parse
	slug := all.Slugs[dir]
	for i := 0; !isLabel(slug) || !geminiMayUse(u.path("tmp/"+slug), dir, all.Slugs[dir] == slug); i++ {
		if i > maxGeminiNamesakes {
			return
		}
		slug = geminiSlug(dir, i)
	}
	text, err := json.Marshal(geminiProjects{map[string]string{dir: slug}})
	if err == nil {
		n.History = append(n.History, u.path("tmp/"+slug))
		n.Copies = append(n.Copies, Copy{Path: file, Text: text})
	}
}

// maxGeminiNamesakes ends the search for a free name, as where the folder can't be read.
const maxGeminiNamesakes = 1000

// geminiMayUse reports whether a folder of sessions is dir's, or else is unused.
func geminiMayUse(folder, dir string, listed bool) bool {
	if owner, _ := ReadFile(filepath.Join(folder, ".project_root")); len(owner) > 0 {
		return strings.TrimSpace(string(owner)) == dir
	}
	entries, err := os.ReadDir(folder)
	return listed || filepath.Base(folder) != "bin" && len(entries) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist))
}

// geminiSlug returns the name that Gemini CLI gives a project when that many others have had it first.
func geminiSlug(dir string, taken int) string {
	words := strings.FieldsFunc(strings.ToLower(filepath.Base(dir)), func(r rune) bool { return r == '-' || !isLabel(string(r)) })
	slug := cmp.Or(strings.Join(words, "-"), "project")
	if taken > 0 {
		slug += "-" + strconv.Itoa(taken)
	}
	return slug
}

func geminiObstacles(s *Site) (todo []string, err error) {
	defaults := cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(s.ManagedFile), "system-defaults.json"))
	decided := false // by a file that outranks the rest
	for _, file := range []string{s.ManagedFile, filepath.Join(s.WorkDir, ".gemini", "settings.json"), s.UserFile, defaults} {
		var set struct {
			Hooks struct {
				Enabled  *bool    `json:"enabled"`
				Disabled []string `json:"disabled"`
			} `json:"hooksConfig"`
		}
		if _, err := s.Settings.Read(file, &set); err != nil {
			return nil, err
		}
		on := set.Hooks.Enabled
		if on != nil && !*on && !decided {
			todo = append(todo, fmt.Sprintf("Set hooksConfig.enabled to true in %s.", file))
		}
		decided = decided || on != nil
		if slices.Contains(set.Hooks.Disabled, HookName) {
			todo = append(todo, fmt.Sprintf("Remove %q from hooksConfig.disabled in %s.", HookName, file))
		}
	}
	// In a folder that is undecided Gemini CLI asks, or stops; in one that is distrusted it goes on with no hooks.
	var trust map[string]string
	file := filepath.Join(s.Dir, "trustedFolders.json")
	if _, err := s.Settings.Read(file, &trust); err != nil {
		return nil, err
	}
	for dir := s.WorkDir; os.Getenv("GEMINI_CLI_TRUST_WORKSPACE") != "true"; dir = filepath.Dir(dir) {
		if trust[dir] == "DO_NOT_TRUST" {
			todo = append(todo, fmt.Sprintf("Gemini CLI runs no hook here, because %s distrusts %s. Trust it under /permissions.", file, dir))
		}
		if trust[dir] != "" || dir == filepath.Dir(dir) {
			break
		}
	}
	return todo, nil
}

// A geminiEvent is one of a stream or, with no type, the whole output.
type geminiEvent struct {
	Session  string       `json:"session_id"`
	Model    string       `json:"model"`
	Response string       `json:"response"`
	Error    problem      `json:"error"`
	Severity string       `json:"severity"`
	Message  string       `json:"message"`
	Status   string       `json:"status"`
	Role     string       `json:"role"`
	Content  string       `json:"content"`
	Stats    *geminiStats `json:"stats"`
}

// readGemini gives a session no id, because one that is resumed counts its tokens from nothing.
func readGemini(m *Meter, object event) bool {
	e, ok := decodeEvent[geminiEvent](object, "", "init", "message", "tool_use", "error", "result")
	switch s := m.own(); {
	case !ok:
		return false
	case object.Type == "" && (e.Stats != nil && e.Stats.Models != nil || e.Session != "" && e.Error.message != ""):
		m.enter("").answer = []byte(e.Response)
		m.report(cmp.Or(e.Stats, &geminiStats{}).whole())
		m.finish()
		if e.Error.given {
			m.fail(e.Error.message)
		}
	case object.Type == "init" && e.Session != "":
		m.start("", e.Model)
	case object.Type == "message" && e.Role == "assistant" && s != nil:
		s.answer, s.failure = append(s.answer, e.Content...), ""
		if len(s.answer) > maxObject {
			s.answer = nil
		}
	case object.Type == "tool_use" && s != nil: // what it said before using a tool is not its answer
		s.answer, s.failure = nil, ""
	case object.Type == "error" && e.Severity == "error" && s != nil:
		m.fail(e.Message)
	case object.Type == "result" && (e.Stats != nil || s != nil && e.Status != ""):
		// After an error that ended its work, such as too many turns, its status can still be "success".
		failure := m.open().failure
		m.report(cmp.Or(e.Stats, &geminiStats{}).streamed())
		m.finish()
		if e.Status != "success" || failure != "" {
			m.fail(cmp.Or(e.Error.message, failure))
		}
	default:
		return false
	}
	return true
}

type geminiStats struct {
	Input  figure `json:"input_tokens"`
	Output figure `json:"output_tokens"`
	Total  figure `json:"total_tokens"`
	Models map[string]struct {
		Tokens struct {
			Prompt     figure `json:"prompt"`
			Tool       figure `json:"tool"`
			Candidates figure `json:"candidates"`
			Thoughts   figure `json:"thoughts"`
		} `json:"tokens"`
	} `json:"models"`
}

func (g geminiStats) whole() (total Usage) {
	if len(g.Models) > 0 {
		total = None()
	}
	for model, stats := range g.Models {
		t := stats.Tokens
		total = total.Plus(Usage{
			Models: Names{model},
			Input:  sum(MaxTokens, t.Prompt.count(), t.Tool.extra()), Output: sum(MaxTokens, t.Candidates.count(), t.Thoughts.extra()),
		})
	}
	return total
}

func (g geminiStats) streamed() Usage {
	u := Usage{Models: g.whole().Models, Input: g.Input.count(), Output: g.Output.count()}
	// Here reasoning shows only in the total.
	if u.Input.IsKnown() && u.Output.IsKnown() {
		u.Output = record.Known(max(u.Output.Or(0), g.Total.count().Or(0)-u.Input.Or(0)))
	}
	return u
}
