package agent

import (
	"slices"
	"strings"
)

// addAWSProfile gives the agent the chosen profile, with those that it builds on, in the place of all in ~/.aws.
// It reports false, and adds nothing, if a program fetches the credentials: that may read any profile.
func addAWSProfile(n *Needs, u *use) bool {
	config := append(u.values("AWS_CONFIG_FILE"), u.path("~/.aws/config"))
	files := slices.DeleteFunc(slices.Concat(config, u.values("AWS_SHARED_CREDENTIALS_FILE"), u.paths("~/.aws/credentials")),
		func(file string) bool { return !u.isUsers(file) })
	var sections []awsSection
	whole := map[string][]byte{}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(files))) {
		whole[file] = u.usersText(file)
		sections = append(sections, awsSections(file, string(whole[file]))...)
	}
	wanted := slices.DeleteFunc(u.values("AWS_PROFILE AWS_DEFAULT_PROFILE"), func(name string) bool { return name == "" })
	// With a login in its variables, the agent has no use for the default profile.
	if len(wanted) == 0 && u.env["AWS_BEARER_TOKEN_BEDROCK"] == "" && u.env["AWS_ACCESS_KEY_ID"] == "" {
		wanted = []string{"default"}
	}
	kept, caches := map[string]string{}, []string(nil)
	for i := 0; i < len(wanted); i++ {
		for _, s := range sections {
			if s.name != wanted[i] || slices.Index(wanted, s.name) < i {
				continue
			}
			kept[s.file] += s.text
			for line := range strings.Lines(s.text) {
				key, value, _ := strings.Cut(line, "=")
				value, _, _ = strings.Cut(value, " #")
				value = strings.TrimSpace(value)
				switch strings.ToLower(strings.TrimSpace(key)) {
				case "credential_process":
					return false
				case "source_profile":
					wanted = append(wanted, value)
				case "services":
					wanted = append(wanted, "services "+value)
				case "sso_session":
					wanted = append(wanted, "sso-session "+value)
				case "sso_start_url":
					caches = append(caches, "~/.aws/sso/cache")
				case "login_session":
					caches = append(caches, "~/.aws/login/cache")
				}
			}
		}
	}
	for file, text := range whole {
		if len(text) > 0 {
			n.Copies = append(n.Copies, Copy{Path: file, Text: []byte(kept[file]), Whole: text})
		}
	}
	n.Settings = append(n.Settings, u.paths(caches...)...)
	return true
}

// An awsSection's name lacks the word "profile", which only one of AWS's two files has.
type awsSection struct{ file, name, text string }

func awsSections(file, text string) (sections []awsSection) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		trimmed := strings.TrimSpace(line)
		if header, starts := strings.CutPrefix(trimmed, "["); starts {
			header, _, _ = strings.Cut(header, "]")
			name := strings.Join(strings.Fields(strings.ReplaceAll(header, `"`, "")), " ")
			sections = append(sections, awsSection{file: file, name: strings.TrimPrefix(name, "profile ")})
		}
		// A comment may be another profile's old key.
		if len(sections) > 0 && trimmed != "" && trimmed[0] != '#' && trimmed[0] != ';' {
			sections[len(sections)-1].text += line + "\n"
		}
	}
	return sections
}
