//go:build soak

package main

import (
	"os"

	"github.com/countersign/countersign/functions/intercept"
	"github.com/countersign/countersign/localstack/plane"
	"github.com/countersign/countersign/localstack/soak/inject"
)

func init() {
	adjust = func(c *plane.Config) {
		c.Instances = 4
		hook := inject.Obey(os.Stdin, os.Stdout)
		c.Table, c.Ring = intercept.Table(c.Table, hook), intercept.Ring(c.Ring, hook)
	}
}
