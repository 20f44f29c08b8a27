// Belay gives tasks to coding agents. It fixes each run's inputs in advance, records what the run does, and confines the run
// in a sandbox.
package main

import (
	"os"

	"github.com/belay/belay/internal/cli"
)

func main() { os.Exit(cli.Main()) }
