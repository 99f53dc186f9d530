package sandbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign/countersign/daemon/durable"
	"github.com/countersign/countersign/daemon/internal/fspath"
	"github.com/countersign/countersign/daemon/internal/git"
)

// All names here are in lower case.
var (
	// loginNames and keyEndings are of the files that hold credentials, besides .env and its kin.
	loginNames = strings.Fields(`
		.npmrc .yarnrc.yml .netrc _netrc .pypirc .pgpass .my.cnf .git-credentials .htpasswd .vault-token .vault_pass .vault-pass
		.vault_password .s3cfg .boto .sentryclirc .terraformrc .dockercfg .secret .secrets auth.json token.json kubeconfig
		credentials local.settings.json key.properties keystore.properties id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk`)
	keyEndings = strings.Fields(`.key .pem .p8 .p12 .pfx .ppk .jks .keystore .kubeconfig .tfvars .tfvars.json .tfstate .tfstate.backup`)
	// A file of data holds credentials if its name has one of secretWords.
	dataEndings = strings.Fields(`.json .yml .yaml .toml .ini .properties .txt .xml .conf .cfg .csv`)
	secretWords = strings.Fields(`secret credential service-account service_account serviceaccount adminsdk`)
	// exampleWords mark a file that shows the form of a secret one.
	exampleWords = strings.Fields(`example examples sample template tmpl tpl dist defaults schema`)

	// installedFolders hold other people's packages, whose keys are test data. They are large, and aren't searched.
	installedFolders = strings.Fields(`.git node_modules bower_components site-packages __pycache__ .pnpm-store .tox .nox`)
	// outputFolders are filled and emptied by builds. Keys there are copies of test data, but a .env is a copy of the user's.
	outputFolders = strings.Fields(`
		target build _build dist out bin obj vendor deps pods coverage .next .nuxt .gradle .cache .venv venv .build .yarn .terraform`)
)

func isEnvName(name string) bool {
	for _, stem := range []string{".env", ".envrc", ".dev.vars", ".flaskenv"} {
		if rest, ok := strings.CutPrefix(name, stem); ok && (rest == "" || strings.ContainsRune(".-_~", rune(rest[0]))) {
			return !endsInAny(name, []string{".js", ".mjs", ".cjs", ".ts", ".py"})
		}
	}
	return strings.HasSuffix(name, ".env")
}

func isLoginName(name string) bool {
	return slices.Contains(loginNames, name) || endsInAny(name, keyEndings) ||
		endsInAny(name, dataEndings) && slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) })
}

func endsInAny(name string, endings []string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// isSecretName reports whether people keep secrets under a file's name.
func isSecretName(name string, inOutput bool) bool {
	name = strings.ToLower(name)
	if !isEnvName(name) && (inOutput || !isLoginName(name)) {
		return false
	}
	words := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune(".-_", r) })
	// A key is often named for its host, as in example.com.key.
	return !slices.ContainsFunc(words, func(word string) bool { return slices.Contains(exampleWords, word) }) ||
		endsInAny(name, []string{".key", ".pem"})
}

// isCertificate reports whether a file is PEM with no private key in it, which a build may need in order to trust a server.
func isCertificate(path string) bool {
	const most = 1 << 20
	if !strings.EqualFold(filepath.Ext(path), ".pem") {
		return false
	}
	file, _, err := durable.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, most))
	return err == nil && len(text) < most && bytes.Contains(text, []byte("-----BEGIN ")) && !bytes.Contains(text, []byte("PRIVATE KEY"))
}

// A secretSearch lists the files of a work tree that have a secret's name.
type secretSearch struct {
	top, skip string
	workers   errgroup.Group

	mu sync.Mutex
	// named has them by the top of the repository that they lie in.
	named map[string][]string
	// closed are the folders that can't be listed, and that a job could open again.
	closed []string
}

func (s *secretSearch) folder(dir, repository string, inOutput bool) {
	entries, err := fspath.ReadDir(dir)
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" }) {
		repository = dir
	}
	var named []string
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() {
			if isSecretName(name, inOutput) {
				named = append(named, filepath.Join(dir, name))
			}
			continue
		}
		path := filepath.Join(dir, name)
		if path == s.skip || slices.Contains(installedFolders, name) {
			continue
		}
		search := func() error {
			s.folder(path, repository, inOutput || slices.Contains(outputFolders, strings.ToLower(name)))
			return nil
		}
		if !s.workers.TryGo(search) {
			_ = search()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(named) > 0 {
		s.named[repository] = append(s.named[repository], named...)
	}
	if errors.Is(err, fs.ErrPermission) && dir != s.top {
		s.closed = append(s.closed, dir)
	}
}

// ignoredIn returns those of a nested repository's files that it ignores, or all of them if its git can't say.
func ignoredIn(repository string, paths []string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	kept, _ := git.Unignored(ctx, repository)
	inTree := map[string]bool{}
	for _, path := range kept {
		inTree[filepath.Join(repository, path)] = true
	}
	return slices.DeleteFunc(paths, func(path string) bool { return inTree[path] })
}

// secretFiles are the work tree's ignored files that hold secrets. A step finds an empty file in each one's
// place, and not an error, since many tools load .env if it is there.
type secretFiles struct {
	paths []string
	// rules keep them, and the folders and links that lead to them, in their places.
	rules []rule
}

// findSecretFiles searches the work tree. Without git, every file counts as ignored.
func findSecretFiles(o Options) (found secretFiles) {
	top := fspath.Real(o.WorkTree)
	search := secretSearch{top: top, skip: fspath.Real(o.State), named: map[string][]string{}}
	search.workers.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	search.folder(top, top, false)
	_ = search.workers.Wait() // no worker fails

	inTree := func(path string) bool { return o.InTree != nil && o.InTree(path) }
	var opened []string
	for _, path := range realPaths(slices.Concat(o.Readable, o.Writable)...) {
		// A folder of many projects is listed for their code.
		if info, err := os.Stat(path); fspath.Inside(path, top) || err == nil && !info.IsDir() {
			opened = append(opened, path)
		}
	}
	for repository, paths := range search.named {
		if repository == top {
			paths = slices.DeleteFunc(paths, inTree)
		} else {
			paths = ignoredIn(repository, paths)
		}
		for _, path := range paths {
			rules := rulesFor(protected, path)
			if len(rules) == 0 {
				continue
			}
			end := endOf(rules)
			info, err := os.Stat(end)
			isFile := err == nil && info.Mode().Type()&^fs.ModeNamedPipe == 0 // some password managers serve .env through a pipe
			isOpen := slices.ContainsFunc(opened, func(dir string) bool { return fspath.Inside(end, dir) })
			if isFile && !isOpen && (end == path || !inTree(end)) && !isCertificate(end) {
				found.paths, found.rules = append(found.paths, end), append(found.rules, rules...)
			}
		}
	}
	slices.Sort(found.paths)
	found.paths = slices.Compact(found.paths)
	for _, dir := range search.closed {
		found.rules = append(found.rules, rule{Kind: hidden, Path: dir})
	}
	return found
}

// SecretFiles returns the work tree's files that only the delivery can read.
func (s *Sandbox) SecretFiles() []string { return s.secrets().paths }

// blanked returns the secret files that a step finds empty. The daemon's own git is such
// a step, or a job could have it store one among the repository's objects.
func (s *Sandbox) blanked(step Step) []string {
	if step.Role == Delivery {
		return nil
	}
	needs := s.needsOf(step)
	own := realPaths(slices.Concat(needs.Settings, needs.Logins)...)
	return slices.DeleteFunc(slices.Clone(s.secrets().paths), func(path string) bool {
		lacking := step.View != nil && !step.View.InPlace && fspath.Inside(path, s.tree)
		return lacking || slices.Contains(own, path)
	})
}
