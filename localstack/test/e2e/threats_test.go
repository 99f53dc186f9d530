package e2e

import (
	"bytes"
	"context"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/functions/tenant"
	"github.com/countersign/countersign/shared/wire"
)

// TestThreats runs the threat model's scripts, whose one more command writes the table behind the plane's back:
//
//	table edit PK OLD NEW   replace the first OLD in an item
//	table delete PK
//	table invite VAR        add an invite of acme's, and set VAR to it
func TestThreats(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/threats", Setup: setup,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"enrolled": command(0, enrolled), "exits": command(2, exits), "capture": command(1, capture),
			"replace": command(3, replace), "plane": command(1, controlPlane), "table": command(2, tamper),
		},
	})
}

func tamper(ts *testscript.TestScript, args []string) {
	ctx, tbl, key := context.Background(), ts.Value(siteKey{}).(*site).aws.Table(), table.Key{PK: args[1], SK: "-"}
	if args[0] == "invite" {
		invite, err := tenant.New(tbl).CreateInvite(ctx, "acme", wire.InviteRequest{})
		ts.Check(err)
		ts.Setenv(args[1], invite.Secret)
		return
	}
	items, err := tbl.Get(ctx, key)
	ts.Check(err)
	write := table.Write{Op: table.Delete, Item: items[key]}
	if args[0] == "edit" {
		write.Op, write.Data = table.Put, bytes.Replace(write.Data, []byte(args[2]), []byte(args[3]), 1)
	}
	ts.Check(tbl.Commit(ctx, write))
}
