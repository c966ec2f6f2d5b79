package cli

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/pflag"

	"mcpgw/api"
	"mcpgw/config/tree"
)

// addFlags declares the flags that set p in values. They check little: bad
// values are the gateway's to refuse, so that REST, MCP and commands get the same message.
func addFlags(flags *pflag.FlagSet, p *api.Param, values api.Values) {
	if p.Name == "level" {
		for level, doc := range map[api.Level]string{
			api.Names: "Give names alone (the default).",
			api.Brief: "Give one sentence for each.",
			api.Full:  "Give all that is known of each.",
		} {
			flags.BoolFunc(api.LevelFlag(level), doc, func(on string) error {
				if _, set := values[p.Name]; set || on != "true" {
					return errors.New("choose one of --names-only, --brief and --full, with no value")
				}
				values[p.Name] = string(level)
				return nil
			})
		}
		return
	}
	flag := flags.VarPF(paramFlag{p, values}, api.Flag(p.Name), "", p.Doc)
	switch {
	case p.Kind == api.Boolean:
		flag.NoOptDefVal, flag.DefValue = "true", "false"
	case p.Kind == api.Strings:
		flag.Usage += " Repeat it, or use commas."
	case p.Kind.IsJSON():
		flag.Usage += " @FILE reads a file, and - stdin."
	case p.Enum != nil:
		flag.Usage += " One of " + strings.Join(p.Enum, ", ") + "."
	}
}

// paramFlag is the flag of one parameter.
type paramFlag struct {
	param  *api.Param
	values api.Values
}

func (f paramFlag) String() string { return f.values[f.param.Name] }

func (f paramFlag) Type() string {
	return [...]string{
		api.String: "string", api.Boolean: "bool", api.Integer: "int", api.Duration: "duration",
		api.Object: "JSON", api.Strings: "strings", api.Steps: "JSON",
	}[f.param.Kind]
}

func (f paramFlag) Set(text string) error {
	earlier, repeated := f.values[f.param.Name]
	if f.param.Kind == api.Strings {
		text = string(api.Marshal(append(splitList(earlier), splitList(text)...)))
	} else if repeated {
		return errors.New("is given more than once")
	}
	f.values[f.param.Name] = text
	return nil
}

// splitList reads a JSON array of strings, or else words with commas between them.
func splitList(text string) (list []string) {
	if strings.HasPrefix(text, "[") && json.Unmarshal([]byte(text), &list) == nil {
		return list
	}
	for word := range strings.SplitSeq(text, ",") {
		if word = strings.TrimSpace(word); word != "" {
			list = append(list, word)
		}
	}
	return list
}

// bind completes c's values from the positional arguments and the files that flags name.
func (a *app) bind(c *commandInput, args []string) error {
	count := min(len(args), len(c.op.Positional))
	if sep := wordSeparator(c.op); sep != "" && count > 0 {
		args = append(args[:count-1], strings.Join(args[count-1:], sep))
	}
	for i, name := range c.op.Positional[:count] {
		c.values[name] = args[i]
	}
	for _, p := range c.op.Params {
		text := c.values[p.Name]
		if path, isFile := strings.CutPrefix(text, "@"); (p.Kind.IsJSON() || p.Name == "script") && (isFile || text == "-") {
			data, err := a.readText(path)
			if err == nil && p.Kind.IsJSON() {
				data, err = tree.StandardJSON(data)
			}
			if err != nil {
				return invalid(p.Name, "cannot read %s: %v", text, err)
			}
			c.values[p.Name] = string(data)
		}
	}
	for _, pair := range args[count:] {
		if err := c.addTextArg(pair, func(value string) ([]byte, error) { return []byte(value), nil }); err != nil {
			return err
		}
	}
	for _, pair := range c.argFiles {
		if err := c.addTextArg(pair, a.readFile); err != nil {
			return err
		}
	}
	return nil
}

// addTextArg adds NAME=VALUE as an argument for the gateway to type.
func (c *commandInput) addTextArg(pair string, read func(value string) ([]byte, error)) error {
	name, value, ok := strings.Cut(pair, "=")
	if !ok || name == "" || strings.HasPrefix(name, "{") {
		return invalid("", "'%s' is not NAME=VALUE", pair).Suggest(`Give arguments as path=README.md, or as --args '{"path":"README.md"}'`)
	}
	name = api.TextArgPrefix + name
	if _, repeated := c.values[name]; repeated {
		return invalid(name, "is given more than once")
	}
	text, err := read(value)
	if err != nil {
		return invalid(name, "%v", err)
	}
	c.op, c.values[name] = api.Exec, string(text)
	return nil
}

func (a *app) readFile(path string) ([]byte, error) {
	switch {
	case path != "-":
		return os.ReadFile(path)
	case a.stdinRead:
		return nil, errors.New("stdin can be read only once")
	}
	a.stdinRead = true
	return io.ReadAll(a.stdin)
}

func (a *app) readText(path string) ([]byte, error) {
	data, err := a.readFile(path)
	if err != nil {
		return nil, err
	}
	return tree.UTF8(data)
}
