package released

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/localstack/internal/programs"
	"github.com/countersign/countersign/localstack/server"
)

// An upgrade is a copy of a site, under today's programs.
type upgrade struct {
	*site
	t   *testing.T
	url string
	// table is nil under countersign-local, which keeps its own.
	table table.Table
	// hosts is the folder of the two homes.
	hosts string
	// nobody has no token and no host. The others have the site's.
	nobody, admin, reader, host shell
}

// newUpgrade leaves the control plane to the caller.
func newUpgrade(t *testing.T, s *site) *upgrade {
	s.installPolicy(t)
	return &upgrade{
		site: s, t: t, hosts: unpack(t, s.file("hosts.tar.gz"), s.age()),
		nobody: newShell(t, t.TempDir(), programs.Countersign.Path(t), programs.Local.Path(t)).with("SAVED=" + s.dir),
	}
}

// startLocal runs countersign-local on the site's data folder.
func (u *upgrade) startLocal() {
	sh := u.nobody.with("DATA=" + unpack(u.t, u.file("data.tar.gz"), u.age()))
	url, _ := sh.serve(`countersign-local --data "$DATA" --org ` + org)
	sh.ok(`. "$DATA/`+org+`.env" && echo "$KIWI_API_URL $KIWI_TOKEN"`, url+" "+u.AdminToken)
	u.connect(url)
}

// startOnDynamoDB runs the Lambdas' handlers on items. Their clock for invites stands at the site's time.
func (u *upgrade) startOnDynamoDB(items []item) {
	aws := u.startAWS(u.t)
	loadItems(u.t, aws, items, u.age())
	u.table = aws.Table()
	plane, err := server.Start(server.Config{
		Table: u.table, Ring: aws.Ring(), WebhookKey: aws.WebhookKey(),
		Now: func() time.Time { return u.WrittenAt },
	})
	check(u.t, err)
	u.t.Cleanup(func() { check(u.t, plane.Close()) })
	u.connect(plane.URL)
}

// startDown stands in for a control plane that is down.
func (u *upgrade) startDown() {
	n := new(network)
	n.state.Store(down)
	front := httptest.NewServer(n)
	u.t.Cleanup(front.Close)
	u.connect(front.URL)
}

// connect edits the enrolments, because `enroll --repoint` would rewrite them before any other command had read them.
func (u *upgrade) connect(url string) {
	homes, err := os.ReadDir(u.hosts)
	check(u.t, err)
	for _, home := range homes {
		path := filepath.Join(u.hosts, home.Name(), "secrets", "enrolment.json")
		before, after, found := strings.Cut(read(u.t, path), u.URL)
		if !found {
			u.t.Fatalf("%s doesn't name %s", path, u.URL)
		}
		write(u.t, path, before+url+after)
	}
	u.url = url
	u.host = u.onHost("builder")
	u.admin = u.withToken(u.AdminToken)
	u.reader = u.withToken(u.ReadToken)
}

func (u *upgrade) onHost(name string) shell {
	return u.nobody.with("KOLO_HOME=" + filepath.Join(u.hosts, name))
}

func (u *upgrade) withToken(token string) shell {
	return u.nobody.with("KIWI_API_URL="+u.url, "KIWI_TOKEN="+token)
}

func (u *upgrade) hostFile(name string) string { return filepath.Join(u.hosts, "builder", name) }
