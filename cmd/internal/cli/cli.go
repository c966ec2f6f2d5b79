// Package cli is the command line. It derives a command from each operation, and
// adds the local commands, such as serve and servers add.
package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"mcpgw/api"
	"mcpgw/api/client"
	"mcpgw/api/mcpserver"
	"mcpgw/cmd/internal/daemon"
	"mcpgw/cmd/internal/gcpause"
	"mcpgw/gateway/demo"
	"mcpgw/gateway/jq"
	"mcpgw/gateway/script"
)

// app is one run of the program.
type app struct {
	version        string
	stdin          io.Reader
	stdout, stderr io.Writer

	// The persistent flags.
	config, gateway, format, mcpTools        string
	demo, noDaemon, verbose, mcp, jsonSchema bool

	raw       bool // the flag --raw of the command that runs
	started   time.Time
	stdinRead bool
	exit      int
}

// Main runs the command in argv, and returns the exit status.
func Main(version string, argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{version: version, stdin: stdin, stdout: stdout, stderr: stderr, started: time.Now()}
	var err error
	switch {
	case daemon.IsInit():
		a.exit, err = daemon.RunAsInit(argv)
	case len(argv) > 1 && argv[1] == demo.Command:
		err = demo.Serve(context.Background(), stdin, stdout, version)
	case len(argv) > 1 && argv[1] == jq.Command:
		gcpause.End() // a worker's garbage counts against its memory limit
		err = jq.Serve(stdin, stdout)
	case len(argv) > 1 && argv[1] == script.Command:
		gcpause.End()
		err = script.Serve(stdin, stdout)
	case len(argv) > 1 && argv[1] == daemon.BackgroundCommand:
		err = daemon.ServeBackground(version, argv[2:], stdout)
	default:
		a.runCommand(argv)
	}
	if err != nil {
		fmt.Fprintln(stderr, err)
		return 1
	}
	return a.exit
}

// runCommand runs a command that a user gave, rather than one with which the
// program starts a copy of itself.
func (a *app) runCommand(argv []string) {
	// A closed pipe now fails a write, rather than ending the program with its servers running.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	root := a.root(strings.TrimSuffix(filepath.Base(argv[0]), ".exe"))
	root.SetArgs(argv[1:])
	if cmd, err := root.ExecuteC(); err != nil {
		a.rereadOutputFlags(cmd, argv[1:])
		a.print(client.Failure(err))
	}
}

func (a *app) root(name string) *cobra.Command {
	root := a.group(name, "An HTTP/JSON gateway, command line and MCP server over pooled MCP sessions.")
	root.Long = root.Short + "\n\nA command prints one JSON envelope, or with --format text the content alone. Servers stay running between commands."
	root.Example = `  mcpgw --demo discover add two numbers
  mcpgw --demo tools exec demo add a=1 b=2
  mcpgw servers add files -- npx -y @modelcontextprotocol/server-filesystem .
  mcpgw serve`
	root.Version = a.version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)
	root.SetHelpCommand(helpCommand())

	root.Flags().BoolP("version", "V", false, "Print the version.")
	flags := root.PersistentFlags()
	flags.StringVar(&a.config, "config", "", "Use this config `file` (or set MCP_CONFIG).")
	flags.StringVar(&a.gateway, "gateway", "", "Call the gateway at this `URL` (or set MCPGW_URL), with MCPGW_KEY.")
	flags.StringVar(&a.format, "format", "", "Answer in this `format` (or set "+formatVariable+"): json is the envelope, and text the content alone.")
	flags.BoolVar(&a.demo, "demo", false, `Use the built-in server "demo" in place of a config.`)
	flags.BoolVar(&a.noDaemon, "no-daemon", false, "Run the servers for this command alone.")
	flags.BoolVar(&a.mcp, "mcp", false, "Be an MCP server on stdio, whose tools are these commands.")
	flags.StringVar(&a.mcpTools, "mcp-tools", "all", "The `set` of tools that --mcp offers: all or core.")
	flags.BoolVar(&a.jsonSchema, "jsonschema", false, "Print the command's input schema, and run nothing.")
	flags.BoolVarP(&a.verbose, "verbose", "v", false, "Log to stderr.")

	parents := map[string]*cobra.Command{"": root}
	for name, short := range map[string]string{
		"servers":   "List, check and configure servers.",
		"tools":     "List, search and run tools.",
		"resources": "List, search and read resources.",
		"prompts":   "List and fill in prompts.",
		"calls":     "Poll, page, answer and cancel stored calls.",
		"sessions":  "Open and close private sessions.",
		"links":     "Make and revoke URLs for agents that can only fetch.",
	} {
		parents[name] = a.group(name, short)
		root.AddCommand(parents[name])
	}
	for _, op := range api.Operations {
		if op.Command != "" {
			parent := op.Command[:max(0, strings.IndexByte(op.Command, ' '))]
			parents[parent].AddCommand(a.operationCommand(op))
		}
	}
	alias := a.operationCommand(api.InspectServer)
	alias.Hidden = true
	parents["servers"].AddCommand(alias, a.initCommand(), a.addCommand(), a.removeCommand(), a.importCommand(), a.loginCommand())
	root.AddCommand(a.serveCommand(), a.stopCommand(), a.keyCommand(), a.trustCommand(),
		a.skillCommand(), a.openapiCommand(), a.versionCommand(), a.completionCommand(), a.healthcheckCommand())
	return root
}

// group returns a command that only holds others.
func (a *app) group(name, short string) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0:
				return unknownCommand(cmd, args[0])
			case a.mcp:
				return a.serveMCP()
			case cmd.Flags().Changed("mcp-tools"):
				return usageError(cmd, "--mcp-tools", "needs --mcp")
			case a.jsonSchema:
				return usageError(cmd, "--jsonschema", "needs a command, such as: tools exec")
			}
			return cmd.Help()
		},
	}
}

// leaf makes cmd call run, once the arguments have been checked against its Use
// line. The operation describes its input for --jsonschema, and is nil for a local command.
func (a *app) leaf(cmd *cobra.Command, op *api.Operation, run func(args []string) error) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch err := a.checkFormat(); {
		case err != nil:
			return err
		case a.mcp:
			return a.serveMCP()
		case a.jsonSchema:
			a.print(client.Answer{Body: client.Schema(cmp.Or(op, localOperation(cmd)))})
			return nil
		}
		if err := checkArgs(cmd, op, args); err != nil {
			return err
		}
		return run(args)
	}
	return cmd
}

// serveMCP runs MCP mode. Nothing but JSON-RPC may reach stdout from here on.
func (a *app) serveMCP() error {
	if a.mcpTools != "all" && a.mcpTools != "core" {
		return invalid("--mcp-tools", "must be all or core")
	}
	if err := a.checkFormat(); err != nil {
		return err
	}
	ctx, stop := interruptible()
	defer stop()
	c, disconnect := a.connect()
	defer disconnect(serverExitTimeout)
	options := mcpserver.Options{Version: a.version, Core: a.mcpTools == "core", Format: a.chosenFormat()}
	if err := mcpserver.ServeStdio(ctx, c, options, a.stdin, a.stdout); ctx.Err() == nil {
		a.failOnStderr(err)
	}
	return nil
}

// interruptible returns a context that the first stop signal cancels. A
// second one ends the program.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), daemon.StopSignals()...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
