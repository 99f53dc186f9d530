package transcript

import (
	"bytes"
	"context"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/countersign/countersign/functions/table"
	"github.com/countersign/countersign/shared/wire"
)

func editTable(ts *testscript.TestScript, args []string) {
	ctx, tbl, key := context.Background(), siteOf(ts).aws.Table(), table.Key{PK: args[1], SK: "-"}
	if args[0] == "invite" {
		invite, err := siteOf(ts).aws.Tenants().CreateInvite(ctx, "acme", wire.InviteRequest{})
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
