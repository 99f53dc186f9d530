package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhichNamesAreSecret(t *testing.T) {
	for _, c := range []struct {
		names            string
		inOutput, secret bool
	}{
		{".env .ENV .env.local .env-prod .env~ prod.env .envrc .envrc.local .dev.vars", true, true},
		{".npmrc master.key example.com.key id_ed25519 client_secret_1.json credentials.yml terraform.tfstate", false, true},
		{".env.example .env.sample .env.dist example.env secrets.template.yml .env.d.ts .environment", false, false},
		{"id_ed25519.pub secrets.go credentials.py package.json env", false, false},
		{"test.jks server.key secrets.json", true, false},
	} {
		for name := range strings.FieldsSeq(c.names) {
			if got := isSecretName(name, c.inOutput); got != c.secret {
				t.Errorf("%s, in a build's output %v: secret is %v", name, c.inOutput, got)
			}
		}
	}
}

func BenchmarkFindSecretFilesAmong20000(b *testing.B) {
	top := b.TempDir()
	for i := range 20000 {
		path := filepath.Join(top, fmt.Sprint(i/20), fmt.Sprint("file", i, ".go"))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		findSecretFiles(Options{WorkTree: top})
	}
}
