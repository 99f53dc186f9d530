package git

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/kevinburke/ssh_config"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/shared/record"
)

// The settings are read and `ssh -G` is not asked, because that runs each `Match exec` and may look names up.
const (
	systemSSH = "/etc/ssh/ssh_config"
	// These bound the reading, which an Include could make endless.
	maxSSHFile  = 1 << 20
	maxSSHFiles = 200
	// includeKey hides Include from the library, which would give up on all files for one that it can't parse.
	includeKey = "CountersignInclude"
)

// throughSSH returns an ssh URL with the HostName that ssh's settings give its host. Any other comes back as it is.
func throughSSH(url, userHome string) string {
	scheme, rest, isURL := strings.Cut(url, "://")
	if !isURL {
		scheme, rest = "ssh", url
	}
	_, path, named := strings.Cut(record.RepoName(url), "/")
	if !named || !strings.Contains(scheme, "ssh") || !isURL && !strings.Contains(url, ":") {
		return url
	}
	alias := rest[strings.LastIndexByte(rest, '@')+1:]
	alias = alias[:max(0, strings.IndexAny(alias, ":/"))]
	s := sshSettings{alias: alias, userHome: userHome}
	for _, file := range []string{filepath.Join(userHome, ".ssh", "config"), systemSSH} {
		if host := s.hostName(file, filepath.Dir(file)); host != "" {
			return "ssh://" + strings.ReplaceAll(host, "%h", alias) + "/" + path
		}
	}
	return url
}

type sshSettings struct {
	alias, userHome string
	filesRead       int
}

// hostName returns the first HostName that a file gives the alias, or "". Relative includes start at dir.
func (s *sshSettings) hostName(file, dir string) string {
	s.filesRead++
	if s.filesRead > maxSSHFiles || !filepath.IsAbs(file) {
		return ""
	}
	text, err := durable.ReadFile(file, maxSSHFile)
	if err != nil {
		return ""
	}
	config, err := ssh_config.DecodeBytes(plainSSH(text))
	if err != nil {
		return ""
	}
	for _, block := range config.Hosts {
		if !block.Matches(s.alias) {
			continue
		}
		for _, node := range block.Nodes {
			if host := s.hostNameIn(node, dir); host != "" {
				return host
			}
		}
	}
	return ""
}

func (s *sshSettings) hostNameIn(node ssh_config.Node, dir string) string {
	setting, ok := node.(*ssh_config.KV)
	if ok && setting.Key == "hostname" {
		return setting.Value
	}
	if !ok || setting.Key != includeKey {
		return ""
	}
	for _, pattern := range strings.Fields(setting.Value) {
		if rest, inHome := strings.CutPrefix(pattern, "~/"); inHome {
			pattern = filepath.Join(s.userHome, rest)
		}
		files, _ := filepath.Glob(absolute(dir, pattern)) // a bad pattern names none
		for _, file := range files {
			if host := s.hostName(file, dir); host != "" {
				return host
			}
		}
	}
	return ""
}

// plainSSH keeps the lines that decide a host's name, in the form that the library takes.
// A Match on anything but that name is taken not to hold.
func plainSSH(text []byte) []byte {
	var out bytes.Buffer
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(strings.NewReplacer("=", " ", `"`, "").Replace(line))
		if len(words) < 2 {
			continue
		}
		key, value := strings.ToLower(words[0]), strings.Join(words[1:], " ")
		switch criterion := strings.ToLower(words[1]); {
		case key == "host", key == "hostname":
		case key == "include":
			key = includeKey
		case key != "match":
			continue
		case len(words) == 2 && criterion == "all":
			key, value = "host", "*"
		case len(words) == 3 && (criterion == "host" || criterion == "originalhost"):
			key, value = "host", strings.ReplaceAll(words[2], ",", " ")
		default:
			key, value = "host", "!*"
		}
		out.WriteString(key + " " + value + "\n")
	}
	return out.Bytes()
}
