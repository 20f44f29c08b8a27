// Belay gives tasks to coding agents and keeps them pinned, accountable and contained.
package main

import (
	"os"

	"github.com/belay/belay/internal/cli"
)

func main() { os.Exit(cli.Main()) }
