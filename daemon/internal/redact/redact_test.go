package redact_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/countersign/countersign/daemon/internal/redact"
	"github.com/countersign/countersign/shared/wire"
)

const (
	upper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
	alnum = upper + "abcdefghijklmnopqrstuvwxyz0189"
	hex   = "0123456789abcdef"
)

// faker makes secrets at run time, so that no scanner finds one in this file.
type faker struct{ *rand.Rand }

func newFaker(seed uint64) faker { return faker{rand.New(rand.NewPCG(seed, 0))} }

func (f faker) text(alphabet string, n int) string {
	out := make([]byte, n)
	for i := range out {
		out[i] = alphabet[f.IntN(len(alphabet))]
	}
	return string(out)
}

func (f faker) pick(from []string) string { return from[f.IntN(len(from))] }

func (f faker) pem(label, newline string) string {
	line := func() string { return f.text(alnum+"+/", 64) + newline }
	return "-----BEGIN " + label + "-----" + newline + line() + line() + "Zm8=" + newline + "-----END " + label + "-----"
}

// shaped returns one of each secret that must go wherever it stands.
func (f faker) shaped() []string {
	url := alnum + "-_"
	return []string{
		wire.TokenPrefix + f.text(url, 43), wire.InvitePrefix + f.text(url, 43),
		"csdev_" + f.text(url, 43), wire.WebhookSecretPrefix + f.text(hex, 64),
		"ghp_" + f.text(alnum, 36), "gho_" + f.text(alnum, 36), "ghs_" + f.text(alnum, 36),
		"ghs_" + f.text(url+".", 515) + "x", "github_pat_" + f.text(alnum+"_", 82), "glpat-" + f.text(url, 20),
		"AKIA" + f.text(upper, 16), "ASIA" + f.text(upper, 16), "IQoJb3JpZ2lu" + f.text(alnum+"+/", 600),
		"sk-ant-api03-" + f.text(url, 95), "sk-proj-" + f.text(url, 150), "sk-" + f.text(alnum, 48), "sk-" + f.text(hex, 32),
		"AIza" + f.text(url, 35), "ya29." + f.text(url, 100), "hf_" + f.text(alnum, 34), "xai-" + f.text(alnum, 80),
		"xoxb-" + f.text("0123456789", 12) + "-" + f.text(alnum, 24), "hooks.slack.com/services/" + "T0/B0/" + f.text(alnum, 24),
		"bedrock-api-key-" + "YmVkcm9jay5hbWF6b25hd3MuY29t" + f.text(alnum+"+/", 900), "dp.pt." + f.text(alnum, 43),
		"PMAK-" + f.text(hex, 24) + "-" + f.text(hex, 34), "dapi" + f.text(hex, 32), "NRAK-" + f.text(upper, 27), "ghp_" + f.text(alnum, 24),
		"npm_" + f.text(alnum, 36), "sk_live_" + f.text(alnum, 24), "SG." + f.text(url, 22) + "." + f.text(url, 43),
		"eyJ" + f.text(url, 33) + ".eyJ" + f.text(url, 80) + "." + f.text(url, 43),
		"eyJ" + f.text(url, 900) + ".eyJ" + f.text(url, 80) + "." + f.text(url, 43),
		f.pem("RSA PRIVATE KEY", "\n"), f.pem("OPENSSH PRIVATE KEY", "\r\n"), f.pem("PRIVATE KEY", `\n`), f.pem("PGP PRIVATE KEY BLOCK", "\n"),
	}
}

// places mark what must go with « and ». A § is any value at all.
var places = []string{
	"ACME_API_KEY=«§» make test", "export DB_PASSWORD='«§ and more»'; make", `TOKEN="«§\" §»" go test ./...`,
	"PGPASSWORD=«§» psql", "MYSQL_PWD=«§» mysql", "STRIPE_KEY=«§»&&make", "API_KEY_PROD=«§»;true", "DB_PASS=«§»|cat",
	"AWS_SECRET_ACCESS_KEY=«§/§+»", "aws_secret_access_key = «§»", "SECRET_KEY_BASE=«§»", "PASSWORD=«§&§,§»",
	"//registry.example/:_authToken=«§»", "Server=db;Pwd=«§»;Port=1", "-Ddb.password=«§» -Dx=1", "(token=«§»)",
	"deploy --password «x» --verbose", "deploy --password=«§»", "deploy -token «§»", "deploy --api-key '«§ §»' now",
	"deploy --client-secret \\\n  «§» \\\n  --x", `ran ["deploy", "--password", "«§»", "-v"]`, "--build-arg NPM_TOKEN=«§» .",
	"curl -u «a:b» https://example.com", "curl -s --user '«me:§ §»' x", "/usr/bin/curl -u«me:§» x", "curl -su «me:§» x",
	"curl \\\n -u «§:» x", "mysql -uroot -p«§» db", "sshpass -p «§» ssh -p 22 host", "docker login -u me -p «§»", "redis-cli -a «§» ping",
	"gh secret set DB --body «§»", "gh secret set DB -b «§»",
	"aws configure set aws_secret_access_key «§/§»", "npm config set //registry.example/:_authToken «§»",
	"gh auth login --with-token <<< «§»", "echo '«§»' | docker login -u me --password-stdin", "echo «swordfish» | sudo -S make install",
	"twine upload -u ci -p «§» dist/*", "machine example.com login ci password «swordfish»", "the password «Zq9xK2mWp7Lr» works",
	"mongosh -u me -p «§» db", "unzip -P «§» a.zip", "7z x -p«§» a.7z", "sqlcmd -U sa -P «§»", "ldapsearch -x -w «§» cn=me",
	"smbclient //files/share -U «me%§»", "ssh-keygen -N '«§ §»' -f id", "openssl rsa -passin «pass:§» -in a.pem",
	"security unlock-keychain -p «§» build.keychain", "skopeo inspect --creds «me:§» x", "docker login -u test -p «§»",
	"curl https://example.com/login -u «a:b»", "helm registry login -u me -p «§» example.com",
	`curl -H "Authorization: Bearer «§»" https://example.com`, "authorization: basic «§==»", "Authorization: token «§»",
	"Proxy-Authorization: «§»", "-H 'X-Api-Key: «§»' -v", "sent Bearer «§» twice", "Cookie: «a=§; b=§»\nHost: x",
	`curl -H "Cookie: «a=§»" x && make`, `Authorization: Digest «username="me", response="§"»` + "\nHost: x",
	"git clone https://«me:§»@example.com/a/b.git", "https://«§»@example.com/a", "postgres://«me:§@§»@db:5432/app",
	"redis://«:§»@db", "amqp://«me:§/§»@mq/x", "https://example.com/?access_token=«§»&page=2", "https://example.com/f?a=1&X-Amz-Signature=«§»",
	"password: «swordfish»", "db:\n  password: «swordfish» # old\n  port: 1", "use password: «§» to log in.", "the api_key: «§».",
	"password: «correcthorsebatterystaple» gets you in",
	`{"apiKey": "«§»", "n": 1}`, `{"clientSecret":"«§»"}`, `"{\"password\":\"«§»\"}"`, `'secret' => '«§»',`, `env["API_TOKEN"] = "«§»"`,
	`token := "«§»"`, `password="«§ cut short»`, "key:\n«-----BEGIN EC PRIVATE " + "KEY-----\n§§\n§§»\nthen it stopped",
}

var honest = []string{
	"", "task-refactor-the-billing-module", "risk-adjusted", "risk-adjusted-returns-for-2026-Q3-report", "sk-learn-upgrade-to-version-2",
	"revert 3f786850e387550fdab836ed7e6dc881de23001b", "sha256:" + strings.Repeat("ab12", 16), "input_tokens=1200 output_tokens: 88",
	"max_tokens=100", "--max-tokens 100", "cost_per_token=0.002", "fix the password reset flow", "token: refresh it on 401",
	"Password: must be longer than 12 characters", "refresh_token: rotate it, daily", "error: invalid token: expired",
	"go test ./auth/token/...", "go test -run TestToken ./token -count=1", "cargo test token::refresh", "npm run test:token:refresh",
	"example.com/auth/token: 3 errors", "auth/token.go:12: undefined: x", "--- PASS: TestPassword (0.01s)",
	"pytest -k password tests/test_secret.py::test_a",
	"add a --password flag", "docker login --password-stdin example.com", "psql --no-password app", "--token-file /run/t",
	"x --token --verbose",
	"docker run -u 1000:1000 -p 80:80 app", "curl x | docker run -u 1:1 app", "mkdir -p out", "mysql -p app", "git push -u origin a:b",
	"ssh -p 22 host", "fix the login page, then mkdir -p out", "cargo test login -p core", "pytest tests/login -p no:cacheprovider",
	"docker run --name mongo -p 27017:27017 mongo", "openssl req -key a2.pem -passin env:PASS", "npm config set registry example.com",
	"echo done | tee log", `echo "$TOKEN" | docker login --password-stdin`, "hash the password with argon2id", "ssh-keygen -N '' -f id",
	"sentry: 3f786850e387550fdab836ed7e6dc881de23001b" + "ab12ab12ab12ab12ab12ab12", "circleci, 3f786850e387550fdab836ed7e6dc881de23001b",
	"sha256:4b1d" + strings.Repeat("ab12", 15), "heroku: 0b9e2f6c-41d7-4c3a-9a55-7e1f0c2d8b64", "go test ./lip_sync_animation_controller",
	"git switch xai-grok-4-fast-reasoning-by-default", "vault: s.refreshTheLeaseBeforeItEnds()",
	"linear: move-the-billing-page-to-the-new-router-2",
	"TOKEN=$TOKEN make", `API_KEY="${API_KEY}" make`, "TOKEN=$(cat t) make", "token: ${{ secrets.TOKEN }}", "TOKEN= make test",
	`curl -H "Authorization: Bearer $TOKEN" x`, `curl -u "$USER:$PASS" x`, `grep -r "password=" . && echo "found"`,
	"GOOGLE_APPLICATION_CREDENTIALS=/etc/app/key.json", "SSH_KEY=~/.ssh/id", "SKIP_AUTH=1 USE_TOKEN=false make", "PWD=/tmp",
	"IDEMPOTENCY_KEY=run-12 CACHE_KEY=v2 key=value token_id=t1 password_reset=on", "support bearer tokens and Basic authentication",
	"Authorization: OAuth flow is broken", "Authorization: token refresh fails on 401", "send the Authorization: Bearer header",
	"if token == nil", "token = next(tokens)", "token, err := lex.Next()", "password: string;", "cookie: banner hides the footer",
	"git@example.com:a/b.git", "ssh://git@example.com/a/b.git", "http://localhost:8080/@me", "https://example.com/@scope/pkg?to=a@b.c",
	"http://[::1]/a@b",
	"tokens start with " + wire.TokenPrefix + " or ghp_", "npm_config_cache=x", "ASIAN markets", "パスワード token: 更新する 必要がある",
	"-----BEGIN CERTIFICATE-----\nMIIBszCCAVmgAwIBAgIUZm9vYmFy\n-----END CERTIFICATE-----", "bad \xff bytes", redact.Marker,
}

// fill turns a place into a text and what must be left of it.
func (f faker) fill(place string) (text, want string) {
	before, rest, _ := strings.Cut(place, "«")
	secret, after, _ := strings.Cut(rest, "»")
	for strings.Contains(secret, "§") {
		secret = strings.Replace(secret, "§", "v"+f.text(alnum, 10)+"7", 1)
	}
	return before + secret + after, before + redact.Marker + after
}

func expect(t *testing.T, text, want string) {
	t.Helper()
	if got := redact.String(text); got != want {
		t.Errorf("String(%q)\n got %q\nwant %q", text, got, want)
	}
}

func TestShapesGoWhereverTheyStand(t *testing.T) {
	for _, secret := range newFaker(1).shaped() {
		for _, frame := range []string{"§", "use § here", "it was §.", `"§"`, "x=§,y", `line\n§`, "a%3D§ b", "\x1b[31m§\x1b[0m", "§ §"} {
			expect(t, strings.ReplaceAll(frame, "§", secret), strings.ReplaceAll(frame, "§", redact.Marker))
		}
	}
}

func TestValuesGoAndTheTextAroundThemStays(t *testing.T) {
	f := newFaker(2)
	for _, place := range places {
		text, want := f.fill(place)
		expect(t, text, want)
	}
}

func TestHonestTextIsKept(t *testing.T) {
	for _, text := range honest {
		expect(t, text, text)
	}
}

func TestLinesAreRedactedAlikeInAnyCompany(t *testing.T) {
	for seed := range uint64(200) {
		f := newFaker(seed)
		shaped := f.shaped()
		var texts, wants []string
		for range 20 {
			text, want := f.fill(f.pick(places))
			prose := f.pick(honest)
			texts = append(texts, text, "", prose, f.pick(shaped))
			wants = append(wants, want, "", prose, redact.Marker)
		}
		newline := f.pick([]string{"\n", "\r\n"})
		want := strings.Join(wants, newline)
		expect(t, strings.Join(texts, newline), want)
		expect(t, want, want)
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

// nearMisses look like the start of a secret again and again, which is what makes a scanner quadratic.
var nearMisses = []string{
	"sk-", "eyJ-", "token:", "token=$(", "token=./", "token: a ", "a://b:/", "a://", "-----BEGIN PRIVATE " + "KEY-----", "cstok_....... ",
	"curl,-ua,", "curl -u", "Bearer ", `bearer "a `, "--token,", "token=/a/", `\`, "a,", "token=a&b", "SG.", "AKIA", "password=x ",
	"lip_a1B-", "box=a1B2c3D4e5F6g7 ", "echo a|", "password a1B ", "config set token -",
}

// A quadratic scan of half a megabyte would not end within the test's time limit.
func TestLargeInputsFinish(t *testing.T) {
	for _, unit := range nearMisses {
		text := strings.Repeat(unit, 1<<19/len(unit)) + "\nthe end"
		if got := redact.String(text); !strings.HasSuffix(got, "\nthe end") {
			t.Errorf("%q repeated: the text after it is gone", unit)
		}
	}
}

func FuzzString(f *testing.F) {
	fake := newFaker(3)
	for _, place := range places {
		text, _ := fake.fill(place)
		f.Add(text)
	}
	for _, text := range append(fake.shaped(), honest...) {
		f.Add(text)
	}
	token := wire.TokenPrefix + fake.text(alnum, 43)
	f.Fuzz(func(t *testing.T, text string) {
		got := redact.String(text)
		expect(t, got, got)
		rest := text
		for kept := range strings.SplitSeq(got, redact.Marker) {
			var ok bool
			_, rest, ok = strings.Cut(rest, kept)
			if !ok {
				t.Fatalf("String(%q) = %q, which adds text", text, got)
			}
		}
		if got := redact.String(text + token + text); strings.Contains(got, token[len(token)-20:]) {
			t.Fatalf("a token survived in %q", got)
		}
	})
}

func BenchmarkNearMisses(b *testing.B) {
	for _, unit := range nearMisses {
		text := strings.Repeat(unit, 1<<20/len(unit))
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				redact.String(text)
			}
		})
	}
}
