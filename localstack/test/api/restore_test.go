package api

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func revivesNothing(t *testing.T, p program) {
	var kept, stolen, widened host
	revoke := func(h host, extent string) {
		p.admin("demo").do("DELETE /api/v1/daemons/"+h.daemon.ID+extent, nil).is(http.StatusOK)
	}
	p.session(func(string) {
		admin := p.admin("demo")
		kept, stolen, widened = admin.host(), admin.host(), admin.host()
		stolen.attest(stolen.sign("stolen")).is(http.StatusCreated)
		revoke(widened, "?retired=true")
	})
	file := filepath.Join(p.data, "table.db")
	backup := must(os.ReadFile(file))
	p.session(func(string) {
		revoke(stolen, "?from_seq=2")
		revoke(widened, "?from_seq=3")
	})

	for range 2 { // the copy must outlast a restore
		must(0, os.WriteFile(file, backup, 0o600))
		p.session(func(url string) {
			kept.at(url).attest(kept.sign("kept")).is(http.StatusCreated)
			stolen.at(url).attest(stolen.sign("again")).is(http.StatusUnauthorized)
			chain, _ := p.admin("demo").walk("", "")
			if text := string(chain); strings.Count(text, `"host.revoke"`) != 3 || !strings.Contains(text, `"from_seq":2`) ||
				!strings.Contains(text, `"from_seq":3`) {
				t.Errorf("the chain lacks a revocation, or its extent:\n%s", text)
			}
		})
	}
}
