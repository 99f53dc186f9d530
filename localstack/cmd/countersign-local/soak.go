//go:build soak

package main

import (
	"os"

	"github.com/countersign/countersign/functions/table/intercept"
	"github.com/countersign/countersign/localstack/internal/inject"
	"github.com/countersign/countersign/localstack/server"
)

func init() {
	adjust = func(c *server.Config) {
		c.Instances = 4
		hook := inject.Obey(os.Stdin, os.Stdout)
		c.Table, c.Ring = intercept.Table(c.Table, hook), intercept.Ring(c.Ring, hook)
	}
}
