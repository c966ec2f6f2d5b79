package cli

import (
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"mcpgw/api"
	"mcpgw/api/client"
	"mcpgw/cmd/internal/daemon"
)

// commandInput is what the flags and arguments of an operation's command have given.
type commandInput struct {
	op       *api.Operation
	values   api.Values
	argFiles []string
	curl     bool
}

// operationCommand derives an operation's command.
func (a *app) operationCommand(op *api.Operation) *cobra.Command {
	c := &commandInput{op: op, values: api.Values{}}
	cmd := &cobra.Command{
		Use: useLine(op), Short: op.Summary, Long: strings.TrimSpace(op.Summary + " " + op.Doc), Example: example(op),
		ValidArgsFunction: a.completer(op.Positional),
	}
	flags := cmd.Flags()
	for i := range op.Params {
		if p := &op.Params[i]; !p.RESTOnly && p.Name != "format" && !slices.Contains(op.Positional, p.Name) {
			addFlags(flags, p, c.values)
		}
	}
	flags.BoolVar(&c.curl, "curl", false, "Print the same request as a curl command, and do not send it.")
	if mayBePaged(op) && op != api.Batch && op != api.GetPrompt {
		flags.BoolVar(&a.raw, "raw", false, "Print only the text of the result, exact and with no cap, for a pipe.")
	}
	switch op {
	case api.ExecTool:
		cmd.Use += " [NAME=VALUE...]"
		cmd.Long = op.Summary + " Give its arguments as JSON, or as NAME=VALUE, which the tool's schema types."
		cmd.Example += "\n  mcpgw --demo tools exec demo add a=1 b=2 --raw"
		flags.StringArrayVar(&c.argFiles, "arg-file", nil, "Pass a file's text as one argument: `NAME=PATH`, with - for stdin.")
	case api.Run:
		cmd.Long += "\n\nSCRIPT may be @FILE, or - for stdin. " + op.Param("script").Doc
	case api.ListTools: // scripts for @cosmic/mcp-cli pass these
		flags.String("category", "", "")
		flags.Bool("include-disabled", false, "")
		flags.Lookup("category").Hidden, flags.Lookup("include-disabled").Hidden = true, true
	}
	return a.leaf(cmd, op, func(args []string) error {
		if err := a.bind(c, args); err != nil {
			return err
		}
		if a.format != "" && !a.raw {
			c.values["format"] = a.format
		}
		if c.curl {
			return a.printCurl(c)
		}
		answer := a.send(c)
		if a.chosenFormat() == api.FormatText { // --raw asks for an envelope in any format
			answer = answer.AsText(new(a.door()), c.op)
		}
		switch {
		case a.raw && answer.Exit == 0:
			return a.printRaw(answer, c.values["jq"] != "")
		case answer.Text != nil:
			a.printText(answer.Text, mayBePaged(op)) // the result of a call is printed exactly
		default:
			a.print(answer)
		}
		return nil
	})
}

// mayBePaged reports whether an operation answers with the result of a call, which may come in pages.
func mayBePaged(op *api.Operation) bool {
	return slices.Contains(op.Results, reflect.TypeFor[api.Page]())
}

// wordSeparator returns what joins several words into the last positional parameter,
// or "" if that takes one word.
func wordSeparator(op *api.Operation) string {
	switch {
	case op == api.GetToolSchema:
		return ","
	case slices.Contains(op.Positional, "q"):
		return " "
	}
	return ""
}

func useLine(op *api.Operation) string {
	words := []string{op.Command[strings.IndexByte(op.Command, ' ')+1:]}
	for i, name := range op.Positional {
		word := strings.ToUpper(name)
		if name == "q" {
			word = "QUERY"
		}
		if i == len(op.Positional)-1 && wordSeparator(op) != "" {
			word += "..."
		}
		if !op.Param(name).Required {
			word = "[" + word + "]"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func example(op *api.Operation) string {
	values := api.Values{}
	for _, p := range op.Params {
		if p.Example != "" {
			values[p.Name] = p.Example
		}
	}
	return "  " + op.CommandLine("mcpgw --demo", values)
}

func (a *app) send(c *commandInput) (answer client.Answer) {
	gateway, disconnect := a.connect()
	gateway.Door = a.door()
	defer func() {
		if answer.Exit == 0 && c.values["wait"] != "" { // the answer may say to poll, so the call must finish
			disconnect(daemon.RetireTimeout)
		} else {
			disconnect(serverExitTimeout)
		}
	}()
	ctx, stop := interruptible()
	defer stop()
	var progress func(api.Progress)
	if !c.op.ReadOnly && isTerminal(a.stderr) {
		line := progressLine{terminal: a.stderr}
		defer line.clear()
		progress = line.show
	}
	answer = gateway.Do(ctx, c.op, c.values, progress)
	a.log().Debug("answered", "operation", c.op.ID, "exit", answer.Exit, "bytes", len(answer.Body))
	return answer
}
