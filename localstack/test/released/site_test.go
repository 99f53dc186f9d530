package released

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/countersign/countersign/functions/tenant/vault"
	"github.com/countersign/countersign/localstack/internal/awstest"
	"github.com/countersign/countersign/localstack/internal/githubtest"
	"github.com/countersign/countersign/shared/wire"
)

const (
	org      = "acme"
	repo     = "example.com/acme/shop"
	mergedPR = "https://" + repo + "/pull/1"
	// waitingPR was approved and merged before any job named it.
	waitingPR = "https://" + repo + "/pull/2"
)

// A site is what site.json says of one control plane and its hosts.
type site struct {
	WrittenAt time.Time `json:"written_at"`
	URL       string    `json:"url"`

	AdminToken    string `json:"admin_token"`
	ReadToken     string `json:"read_token"`
	RevokedToken  string `json:"revoked_token"`
	Invite        string `json:"invite"`
	UsedInvite    string `json:"used_invite"`
	RevokedInvite string `json:"revoked_invite"`
	WebhookSecret string `json:"webhook_secret"`
	DeviceToken   string `json:"device_token"`

	// MergeCommit is that of mergedPR.
	MergeCommit string `json:"merge_commit"`
	// Policy holds the text of each registered file, by its path.
	Policy map[string]string `json:"policy"`
	// KMS is nil for the embedded table, whose keys are in the data folder.
	KMS *kmsKeys `json:"kms,omitzero"`

	dir string
}

type kmsKeys struct {
	Signing [32]byte            `json:"signing"`
	Webhook [vault.KeySize]byte `json:"webhook"`
}

func readSite(t *testing.T, dir string) *site {
	s := decode[site](t, read(t, filepath.Join(dir, "site.json")))
	s.dir = dir
	return &s
}

func (s *site) file(name string) string { return filepath.Join(s.dir, name) }

func (s *site) age() time.Duration { return time.Since(s.WrittenAt) }

func (s *site) webhook(url string) githubtest.Webhook {
	return githubtest.Webhook{URL: url + wire.WebhookPath + org, Secret: s.WebhookSecret}
}

// startAWS returns an empty table, beside a KMS that holds the site's keys.
func (s *site) startAWS(t *testing.T) *awstest.AWS {
	aws := awstest.Start(t)
	aws.ImportKeys(s.KMS.Signing[:], s.KMS.Webhook)
	return aws
}

// installPolicy puts each registered file at its path, whole and readable by all, unless a run has done so.
func (s *site) installPolicy(t *testing.T) {
	for path, text := range s.Policy {
		if found, err := os.ReadFile(path); err == nil && string(found) == text {
			continue
		}
		f, err := os.CreateTemp(filepath.Dir(path), "countersign-")
		check(t, err)
		_, err = f.WriteString(text)
		check(t, err, f.Chmod(0o644), f.Close())
		renamed := os.Rename(f.Name(), path) // fails if another user's run came first
		os.Remove(f.Name())
		if found, _ := os.ReadFile(path); string(found) != text {
			t.Fatalf("can't put a policy file at %s; remove what is there: %v", path, renamed)
		}
	}
}
