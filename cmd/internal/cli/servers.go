package cli

import (
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/config/state"
	"mcpgw/gateway/upstream/oauth"
)

// editConfig runs a change to the config file, and prints its report.
func editConfig[T any](a *app, change func(file config.Source, home string) (T, error)) error {
	if a.demo || a.gateway != "" {
		return invalid("", "this command edits a file here, so it cannot be used with --demo or --gateway")
	}
	home, err := state.Home()
	if err != nil {
		return err
	}
	file, err := config.FindOrNew(a.config)
	if err != nil {
		return err
	}
	result, err := change(file, home)
	return report(a, result, err)
}

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "init", Short: "Create a config file.", Example: "  mcpgw servers init --local"}
	var options config.InitOptions
	flags := cmd.Flags()
	flags.BoolVar(&options.Local, "local", false, "Create .mcp-cli.json here, for this project.")
	flags.StringVar(&options.Path, "path", "", "Create this `file`.")
	flags.BoolVar(&options.Force, "force", false, "Replace a file that exists.")
	return a.leaf(cmd, nil, func([]string) error {
		home, err := state.Home()
		if err != nil {
			return err
		}
		if options.Path == "" && !options.Local {
			options.Path = a.config
		}
		created, err := config.Init(home, options)
		return report(a, created, err)
	})
}

func (a *app) addCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME [-- COMMAND...]", Short: "Add a server to the config file.",
		Example: `  mcpgw servers add files -- npx -y @modelcontextprotocol/server-filesystem .
  mcpgw servers add web --url https://example.com/mcp --api-key '${TOKEN}'
  mcpgw servers add time --json '{"command": "uvx", "args": ["mcp-server-time"]}'`,
	}
	var entry config.Entry
	flags := cmd.Flags()
	flags.StringVarP(&entry.Type, "type", "t", "", "The `transport`: stdio, http or sse. By default, --command or --url decides.")
	flags.StringVar(&entry.Command, "command", "", "The `program` to run.")
	flags.StringArrayVar(&entry.Args, "args", nil, "The program's arguments: all `words` up to the next of these flags.")
	flags.StringArrayVar(&entry.Env, "env", nil, "Variables for the program, each as `NAME=VALUE`.")
	flags.StringVar(&entry.URL, "url", "", "The server's `URL`.")
	flags.StringVar(&entry.APIKey, "api-key", "", "A bearer `token`. Write '${VAR}' to keep it out of the file.")
	flags.StringArrayVar(&entry.Headers, "header", nil, "A header to send, as `NAME:VALUE`. Repeat it for more.")
	flags.StringVar(&entry.JSON, "json", "", "The `snippet` that the server's README shows, or @FILE, or - for stdin.")
	flags.StringVar(&entry.Description, "description", "", "What the server is for.")
	flags.BoolVar(&entry.Disabled, "disabled", false, "Add it switched off.")
	run := a.leaf(cmd, nil, func(args []string) error {
		own, command := args, []string(nil)
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			own, command = args[:dash], args[dash:]
		}
		if len(own) != 1 {
			return usageError(cmd, "name", "must be one word; a server's command goes after --")
		}
		if entry.Command == "" && len(command) > 0 {
			entry.Command, command = command[0], command[1:]
		}
		if path, isFile := strings.CutPrefix(entry.JSON, "@"); isFile || path == "-" {
			data, err := a.readText(path)
			if err != nil {
				return invalid("json", "cannot read %s: %v", entry.JSON, err)
			}
			entry.JSON = string(data)
		}
		entry.Name, entry.Args = own[0], append(entry.Args, command...)
		return editConfig(a, func(file config.Source, home string) (config.Edited, error) { return file.Add(home, entry) })
	}).RunE

	// pflag has no flag that takes several words, so they are rewritten before it sees them.
	cmd.DisableFlagParsing = true
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		flags.AddFlagSet(cmd.InheritedFlags())
		if err := flags.Parse(spreadLists(flags, words)); err != nil {
			return flagError(cmd, err)
		}
		if flags.Changed("help") {
			return cmd.Help()
		}
		return run(cmd, flags.Args())
	}
	return cmd
}

// spreadLists rewrites "--args a -b" as "--args=a --args=-b", and "--env A=1 B=2" likewise.
func spreadLists(flags *pflag.FlagSet, words []string) (spread []string) {
	var latest string // the last flag that was seen
	for i, word := range words {
		name, _, isPair := strings.Cut(word, "=")
		switch {
		case word == "--":
			return append(spread, words[i:]...)
		case word == "--args": // each of its words gets the flag, and there may be none
			latest = word
		case latest == "--args" && (words[i-1] == latest || !endsArgs(flags, words[i:])):
			spread = append(spread, "--args="+word)
		case latest == "--env" && isPair && !strings.HasPrefix(word, "-"):
			if words[i-1] != latest {
				spread = append(spread, "--env")
			}
			spread = append(spread, word)
		default:
			latest = name
			spread = append(spread, word)
		}
	}
	return spread
}

// endsArgs reports whether words start with a flag of ours, rather than one for the
// server's program. Many programs have a --verbose, a --json, an --mcp or a -t too.
func endsArgs(flags *pflag.FlagSet, words []string) bool {
	if words[0] == "-t" {
		return len(words) > 1 && slices.Contains([]string{"stdio", "http", "sse"}, words[1])
	}
	name, _, _ := strings.Cut(words[0], "=")
	name, isLong := strings.CutPrefix(name, "--")
	return isLong && flags.Lookup(name) != nil && !slices.Contains([]string{"verbose", "json", "mcp"}, name)
}

func (a *app) removeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove NAME", Short: "Remove a server from the config file.", Example: "  mcpgw servers remove files",
		ValidArgsFunction: a.completer([]string{"server"}),
	}
	return a.leaf(cmd, nil, func(args []string) error {
		return editConfig(a, func(file config.Source, home string) (config.Edited, error) { return file.Remove(home, args[0]) })
	})
}

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import [FILE]", Short: "Copy the servers of other MCP clients into the config file.",
		Long: "Copy the servers of FILE, or else of each client that is set up for this user: Claude Desktop, Claude Code, Cursor, VS Code, Cline,\n" +
			"Codex, Gemini CLI, Copilot CLI, opencode, Zed, Continue, Goose, mcporter, Amp, Windsurf and Kiro. Names that are taken are skipped.",
		Example: "  mcpgw servers import\n  mcpgw servers import .vscode/mcp.json",
	}
	return a.leaf(cmd, nil, func(args []string) error {
		from := strings.Join(args, "")
		return editConfig(a, func(file config.Source, home string) (config.Imported, error) { return file.Import(home, from) })
	})
}

func (a *app) loginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "login NAME", Short: "Log in to a server that uses OAuth.", Example: "  mcpgw servers login web",
		ValidArgsFunction: a.completer([]string{"server"}),
	}
	noBrowser := cmd.Flags().Bool("no-browser", false, "Only print the address to open.")
	return a.leaf(cmd, nil, func(args []string) error {
		s, err := a.setup()
		if err != nil {
			return err
		}
		cfg, err := s.Load(nil)
		if err != nil {
			return err
		}
		server := cfg.Server(args[0])
		if server == nil {
			return api.Errorf(api.ServerNotFound, "Server '%s' not found", args[0]).Suggest("Try: mcpgw servers list")
		}
		ctx, stop := interruptible()
		defer stop()
		err = oauth.Login(ctx, s.Home, server, oauth.UI{Pasted: a.stdin, Open: func(url string) {
			fmt.Fprintf(a.stderr, "Log in at:\n\n  %s\n\nIf your browser is on another machine, paste the address that it ends on.\n", printable(url))
			if !*noBrowser {
				browse(url)
			}
		}})
		if err != nil {
			failure := api.AsError(err).Clone()
			failure.Message = cfg.Secrets.Mask(failure.Message)
			return failure
		}
		return report(a, struct {
			Name     string `json:"name"`
			LoggedIn bool   `json:"loggedIn"`
		}{args[0], true}, nil)
	})
}

// browse tries to open an http or https URL.
func browse(url string) {
	cmd := exec.Command("xdg-open", url)
	switch runtime.GOOS {
	case "darwin":
		cmd = exec.Command("open", url)
	case "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", url)
	}
	go cmd.Run() //nolint:errcheck // the address is also on the screen
}
