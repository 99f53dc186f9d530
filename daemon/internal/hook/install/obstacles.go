package install

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"

	"github.com/countersign/countersign/shared/canon"
)

const useManaged = "an administrator must run this command with --managed."

func claudeObstacles(p *Plan) (todo []string, err error) {
	dropIns, _ := filepath.Glob(filepath.Join(escape(filepath.Dir(p.agent.managedFile)), "managed-settings.d", "*.json"))
	files := append([]string{p.agent.managedFile}, dropIns...)
	managed := len(files)
	if !p.Managed {
		files = append(files, p.File)
		for _, dir := range slices.Compact([]string{p.top, p.Dir}) {
			files = append(files, filepath.Join(dir, ".claude", "settings.json"), filepath.Join(dir, ".claude", "settings.local.json"))
		}
	}
	for i, file := range files {
		var s struct {
			Disabled    bool `json:"disableAllHooks"`
			ManagedOnly bool `json:"allowManagedHooksOnly"`
			PluginOnly  any  `json:"strictPluginOnlyCustomization"`
		}
		if _, err := p.agent.readJSON(file, &s); err != nil {
			return nil, err
		}
		if s.Disabled {
			todo = append(todo, fmt.Sprintf("Remove disableAllHooks from %s.", file))
		}
		kinds, _ := s.PluginOnly.([]any)
		if i < managed && !p.Managed && (s.ManagedOnly || s.PluginOnly == true || slices.Contains(kinds, "hooks")) {
			todo = append(todo, fmt.Sprintf("%s shuts out users' hooks: %s", file, useManaged))
		}
	}
	for _, name := range []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"} {
		if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(os.Getenv(name))) {
			todo = append(todo, fmt.Sprintf("Unset %s, under which Claude Code skips hooks.", name))
		}
	}
	return todo, nil
}

func geminiObstacles(p *Plan) (todo []string, err error) {
	defaults := cmp.Or(os.Getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Join(filepath.Dir(p.agent.managedFile), "system-defaults.json"))
	decided := false // by a file that outranks the rest
	for _, file := range []string{p.agent.managedFile, filepath.Join(p.Dir, ".gemini", "settings.json"), p.agent.userFile, defaults} {
		var s struct {
			Hooks struct {
				Enabled  *bool    `json:"enabled"`
				Disabled []string `json:"disabled"`
			} `json:"hooksConfig"`
		}
		if _, err := p.agent.readJSON(file, &s); err != nil {
			return nil, err
		}
		if on := s.Hooks.Enabled; on != nil && !decided {
			if decided = true; !*on {
				todo = append(todo, fmt.Sprintf("Set hooksConfig.enabled to true in %s.", file))
			}
		}
		if slices.Contains(s.Hooks.Disabled, hookName) {
			todo = append(todo, fmt.Sprintf("Remove %q from hooksConfig.disabled in %s.", hookName, file))
		}
	}
	// In a folder that is undecided Gemini CLI asks, or stops; in one that is distrusted it goes on with no hooks.
	var trust map[string]string
	file := filepath.Join(p.agent.dir, "trustedFolders.json")
	if _, err := p.agent.readJSON(file, &trust); err != nil {
		return nil, err
	}
	for dir := p.Dir; os.Getenv("GEMINI_CLI_TRUST_WORKSPACE") != "true"; dir = filepath.Dir(dir) {
		if trust[dir] == "DO_NOT_TRUST" {
			todo = append(todo, fmt.Sprintf("Gemini CLI runs no hook here, because %s distrusts %s. Trust it under /permissions.", file, dir))
		}
		if trust[dir] != "" || dir == filepath.Dir(dir) {
			break
		}
	}
	return todo, nil
}

type codexConfig struct {
	ManagedOnly bool           `toml:"allow_managed_hooks_only"`
	Features    map[string]any `toml:"features"`
	Hooks       struct {
		State map[string]struct {
			Enabled *bool  `toml:"enabled"`
			Trusted string `toml:"trusted_hash"`
		} `toml:"state"`
	} `toml:"hooks"`
}

func codexObstacles(p *Plan) (todo []string, err error) {
	system, userFile := filepath.Dir(p.agent.managedFile), filepath.Join(p.agent.dir, "config.toml")
	requirements := filepath.Join(system, "requirements.toml")
	configs, decided := map[string]codexConfig{}, false
	for _, file := range []string{
		requirements, filepath.Join(system, "managed_config.toml"), filepath.Join(p.Dir, ".codex", "config.toml"),
		filepath.Join(p.top, ".codex", "config.toml"), userFile, filepath.Join(system, "config.toml"),
	} {
		text, err := read(file)
		if err != nil {
			return nil, err
		}
		var c codexConfig
		if err := toml.Unmarshal(text, &c); err != nil {
			return nil, unparsed(file, err)
		}
		configs[file] = c
		for _, name := range []string{"hooks", "codex_hooks"} {
			if on, set := c.Features[name].(bool); set && !decided {
				if decided = true; !on {
					todo = append(todo, fmt.Sprintf("Set features.%s to true in %s.", name, file))
				}
			}
		}
	}
	if p.Managed {
		return todo, nil
	}
	if configs[requirements].ManagedOnly {
		return append(todo, fmt.Sprintf("%s shuts out users' hooks: %s", requirements, useManaged)), nil
	}
	key, hash, err := p.codexTrust()
	if state := configs[userFile].Hooks.State[key]; state.Trusted != hash {
		todo = append(todo, fmt.Sprintf("Codex skips a hook until you trust it. Do so under /hooks in Codex, or use --managed, or put this in %s:\n[hooks.state.%q]\ntrusted_hash = %q", userFile, key, hash))
	} else if state.Enabled != nil && !*state.Enabled {
		todo = append(todo, "The hook is switched off. Switch it on under /hooks in Codex.")
	}
	return todo, err
}

// codexTrust returns the key under which Codex notes that the hook is trusted, and the hash that it notes.
func (p *Plan) codexTrust() (key, hash string, err error) {
	_, groups, err := p.groups()
	if err != nil {
		return "", "", err
	}
	file := p.File
	if dir, err := filepath.EvalSymlinks(p.agent.dir); err == nil && os.Getenv("CODEX_HOME") != "" {
		file = filepath.Join(dir, filepath.Base(file)) // Codex resolves the variable, and not its default
	}
	i, j := p.place(groups)
	h := p.agent.handler
	identity, err := json.Marshal(map[string]any{
		"event_name": "pre_tool_use", "matcher": p.agent.matcher,
		"hooks": []any{map[string]any{"type": h.Type, "command": h.Command, "timeout": h.Timeout, "async": false}},
	}, json.Deterministic(true))
	return fmt.Sprintf("%s:pre_tool_use:%d:%d", file, i, j), canon.Digest(identity), err
}
