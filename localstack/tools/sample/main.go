// Command sample makes a data folder for countersign-local whose org, demo, has a made-up history.
//
//	sample [-records N] [-days N] [-seed N] [-index=false] DIR
package main

import (
	"context"
	"flag"
	"log"

	"github.com/countersign/countersign/localstack/internal/sample"
)

func main() {
	log.SetFlags(0)
	options := sample.Options{Org: "demo"}
	flag.IntVar(&options.Records, "records", 2000, "about how many records to make")
	flag.IntVar(&options.Days, "days", 90, "how many days they cover, up to now")
	flag.Uint64Var(&options.Seed, "seed", 1, "what happens in them")
	index := flag.Bool("index", true, "build the dashboard's views too")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: sample [-records N] [-days N] [-seed N] [-index=false] DIR")
	}
	ctx := context.Background()
	err := sample.WriteFolder(ctx, flag.Arg(0), options)
	if err == nil && *index {
		err = sample.Index(ctx, flag.Arg(0), options.Org)
	}
	if err != nil {
		log.Fatal(err)
	}
}
