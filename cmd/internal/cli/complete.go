package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"mcpgw/api"
)

// completer offers the names that the gateway lists for these positional parameters.
func (a *app) completer(positional []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		at := len(args)
		if strings.HasSuffix(cmd.Use, "...") {
			at = min(at, len(positional)-1)
		}
		if at >= len(positional) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var names []string
		switch positional[at] {
		case "server":
			names = a.names(api.ListServers, nil)
		case "tool":
			names = a.names(api.ListTools, api.Values{"server": args[0]})
		case "prompt":
			names = a.names(api.ListPrompts, api.Values{"server": args[0]})
		case "uri":
			names = a.names(api.ListResources, api.Values{"server": args[0]})
		}
		// Servers choose these names, so none is offered that a shell or terminal could act on.
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, typed) || api.ShellQuote(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) names(list *api.Operation, values api.Values) []string {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	gateway, disconnect := a.connect()
	defer disconnect()
	var envelope struct {
		Data []string `json:"data"`
	}
	_ = json.Unmarshal(gateway.Do(ctx, list, values, nil).Body, &envelope, api.Lenient) // a failure offers nothing
	return envelope.Data
}
