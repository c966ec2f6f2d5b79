// Mcpgw is an HTTP/JSON gateway over pooled MCP sessions, with a command line
// and an MCP mode. Run "mcpgw help" for its commands.
package main

import (
	"os"

	"mcpgw/cmd/internal/cli"
)

// version is stamped by the linker: -X main.version=1.2.3.
var version = "dev"

func main() {
	os.Exit(cli.Main(version, os.Args, os.Stdin, os.Stdout, os.Stderr))
}
