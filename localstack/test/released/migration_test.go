package released

import (
	"slices"
	"strings"

	"github.com/countersign/countersign/shared/record"
	"github.com/countersign/countersign/shared/wire"
)

// checkMigration demands one link for each thing that the release stored, and that they put no record in doubt.
func (u *upgrade) checkMigration() {
	u.reader.await("countersign export | grep -q migration.end")
	want := []string{record.WebhookCreated + " "}
	expect := func(id, made, revoked string, isRevoked bool) {
		want = append(want, made+" "+id)
		if isRevoked {
			want = append(want, revoked+" "+id)
		}
	}
	for _, t := range listed[wire.Token](u.admin, "token list") {
		expect(t.ID, record.TokenCreated, record.TokenRevoked, !t.RevokedAt.IsZero())
	}
	for _, i := range listed[wire.Invite](u.admin, "invite list") {
		expect(i.ID, record.InviteCreated, record.InviteRevoked, !i.RevokedAt.IsZero())
	}
	for _, d := range listed[wire.Daemon](u.admin, "hosts list") {
		expect(d.ID, record.HostEnrolled, record.HostRevoked, !d.RevokedAt.IsZero())
	}

	var got []string
	for line := range strings.Lines(u.reader.ok("countersign export | grep '\"migrated\":true'")) {
		link := decode[record.Admin](u.t, line)
		id := link.Token.Or(record.Token{}).ID + link.Invite.Or(record.Invite{}).ID + link.Host.Or(record.Enrolment{}).DaemonID
		got = append(got, link.Action+" "+id)
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		u.t.Errorf("the migration's links are %q, want %q", got, want)
	}
	u.wantEveryHostEnrolled()
}

func (u *upgrade) wantEveryHostEnrolled() {
	verdict := decode[map[string]any](u.t, u.reader.ok("countersign export | countersign verify - --json"+trust))
	signed := strings.Count(u.reader.ok("countersign export"), `"exec_signature"`)
	if verdict["enrolled"] != float64(signed) || verdict["in_doubt"] != 0.0 {
		u.t.Errorf("hosts signed %d records, and the verdict is %v", signed, verdict)
	}
}

func listed[T any](admin shell, what string) []T {
	return decode[[]T](admin.t, admin.ok("countersign org "+what+" --json"))
}
