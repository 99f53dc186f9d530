// Commands writes docs/commands.md from the programs' own help. `make commands` runs it.
//
//	commands PAGE PROGRAM...
package main

import (
	"fmt"
	"os"

	"github.com/countersign/countersign/localstack/internal/help"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: commands PAGE PROGRAM...")
		os.Exit(2)
	}
	commands, err := help.Read(os.Args[2:]...)
	if err == nil {
		err = os.WriteFile(os.Args[1], []byte(render(commands)), 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "commands:", err)
		os.Exit(1)
	}
}
