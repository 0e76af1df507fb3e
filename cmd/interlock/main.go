// Interlock is a self-hosted merge queue.
package main

import (
	"os"

	"github.com/interlock/interlock/internal/cli"
)

func main() { os.Exit(cli.Main()) }
