package issuer_test

import (
	"testing"
	"time"

	"github.com/countersign/countersign/functions/issuer"
	"github.com/countersign/countersign/functions/lambda/settings"
)

func TestTheSettingNamesTheForge(t *testing.T) {
	const refused = ""
	for setting, forge := range map[string]string{
		"": "github.com",
		"https://token.actions.githubusercontent.com/acme": "github.com",
		"https://token.actions.acme.ghe.com":               "acme.ghe.com",
		"https://git.example.com/_services/token/\r\n":     "git.example.com",
		"http://127.0.0.1:1":                               "github.com",
		"http://git.example.com":                           refused,
		"https://user@git.example.com":                     refused,
		"git.example.com":                                  refused,
	} {
		t.Setenv(settings.EnvIssuer, setting)
		url, host, err := settings.Issuer()
		if (err != nil) != (forge == refused) {
			t.Errorf("%q: got the error %v", setting, err)
		}
		if got := issuer.New(url, host, time.Now).Forge(); err == nil && got != forge {
			t.Errorf("%q speaks for %s, want %s", setting, got, forge)
		}
	}
}
