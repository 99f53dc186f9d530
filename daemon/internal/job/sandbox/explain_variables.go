package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// sessionVariables belong to the user's shell, desktop or CI runner, and are hardly ever why a step fails.
var sessionVariables = strings.Fields(`
	_ OLDPWD SHLVL PS[0-9] PROMPT* HIST* LS_COLORS LSCOLORS LESS* MANPATH INFOPATH MAIL MOTD_* DEBUGINFOD_URLS ZSH* STARSHIP_* DIRENV_*
	DISPLAY WAYLAND_DISPLAY XAUTHORITY WINDOWID XDG_* DBUS_* DESKTOP_* GDM* GNOME_* GTK_* KDE_* QT_* VTE_* XMODIFIERS SESSION_MANAGER
	SYSTEMD_* INVOCATION_ID JOURNAL_STREAM SSH_C* SSH_TTY TMUX* STY KITTY_* WEZTERM_* ALACRITTY_* VSCODE_* WSL* WT_* SUDO_*
	RUNNER_* ACTIONS_* GITHUB_* KIWI_* KOLO_*`)

// explainVariables names those of the user's variables that a failed step may have missed: the
// ones that its command or output names or, with none such, all that aren't the session's.
func (s *Sandbox) explainVariables(step Step, text string) []string {
	const most = 8
	withheld := s.WithheldVariables(step)
	slices.Sort(withheld)
	words := strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	names := slices.DeleteFunc(slices.Clone(withheld), func(name string) bool { return len(name) < 3 || !slices.Contains(words, name) })
	if len(names) > 0 {
		names = names[:min(len(names), most)]
		return []string{fmt.Sprintf("the sandbox withheld your variable %s; to open it, give `--env %s`, "+
			"or list it under sandbox.env in config.json5", strings.Join(names, ", "), strings.Join(names, " --env "))}
	}
	names = slices.DeleteFunc(withheld, func(name string) bool { return len(name) < 3 || MatchesAny(sessionVariables, name) })
	if len(names) == 0 {
		return nil
	}
	list := strings.Join(names[:min(len(names), most)], ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return []string{"the sandbox withheld " + list + " of your variables; if this step needs one, give `--env NAME`"}
}
