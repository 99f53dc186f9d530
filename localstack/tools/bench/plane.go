package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/countersign/countersign/shared/keyset"
	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/record/recordtest"
	"github.com/countersign/countersign/shared/wire"
)

const writers = 32

// A plane is a running countersign-local, with this host enrolled.
type plane struct {
	host   *enrolment
	key    ed25519.PrivateKey
	client *http.Client
	jobs   atomic.Int64
	stop   func()
}

const enrolmentFile = "home/.kolo/secrets/enrolment.json"

// An enrolment is what a host keeps in that file.
type enrolment struct {
	wire.Daemon
	APIURL string     `json:"api_url"`
	Keys   keyset.Set `json:"pinned_keys"`
}

func (e *enrolment) Identity() record.Identity {
	return record.Identity{FleetID: record.Known(e.FleetID), Mode: record.Known(e.Mode), DaemonID: record.Known(e.ID)}
}

func (b *bench) serve() *plane { return b.serveFolder(b.path("plane")) }

func (b *bench) serveFolder(data string) *plane {
	server := b.command("countersign-local", "--data", data)
	server.Stderr = must(os.Create(b.path("plane.log")))
	out := must(server.StdoutPipe())
	check(server.Start())
	must(bufio.NewReader(out).ReadString('\n'))
	for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(data, "demo.env"))))) {
		b.env = append(b.env, strings.TrimSpace(strings.TrimPrefix(line, "export ")))
	}
	b.sh(`countersign enroll "$(countersign org invite)"`)
	p := &plane{host: new(enrolment), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: writers}}}
	check(json.Unmarshal(must(os.ReadFile(b.path(enrolmentFile))), p.host))
	key, _ := pem.Decode(must(os.ReadFile(b.path("home/.kolo/secrets/daemon.key"))))
	p.key = must(x509.ParsePKCS8PrivateKey(key.Bytes)).(ed25519.PrivateKey)
	p.stop = func() {
		_ = server.Process.Signal(syscall.SIGTERM)
		_ = server.Wait()
	}
	return p
}

// attestation returns that of the host's next job.
func (p *plane) attestation(edits ...func(*record.Record)) []byte {
	r := recordtest.Job(p.host.OrgID, fmt.Sprint(p.host.ID, "-", p.jobs.Add(1)))
	r.Execution.Identity = p.host.Identity()
	for _, edit := range edits {
		edit(&r)
	}
	return must(record.Attest(r, p.key))
}

// call returns the answer's body, or an error for any status but the one wanted.
func (p *plane) call(method, path, mediaType string, body []byte, want int) ([]byte, error) {
	req := must(http.NewRequestWithContext(context.Background(), method, p.host.APIURL+"/api/v1/"+path, bytes.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+p.host.Token)
	req.Header.Set("Content-Type", mediaType)
	resp, err := p.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err = io.ReadAll(resp.Body)
	if resp.StatusCode != want {
		return nil, fmt.Errorf("%s got %s: %s", path, resp.Status, body)
	}
	return body, err
}

func (p *plane) post(attestation []byte) error {
	_, err := p.call(http.MethodPost, "attestations", wire.JSON, attestation, http.StatusCreated)
	return err
}
