// Countersign-admin is the operator's tool: it creates orgs, lets their admins back in, and rotates the signing key.
package main

import (
	"context"
	"os"

	"github.com/countersign/countersign/infra/admin"
)

func main() { os.Exit(admin.Run(context.Background(), os.Args[1:], os.Stdout, os.Stderr)) }
