package config

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"mcpgw/config/tree"
)

// setting is one value that a flag, a variable or the file may give.
type setting struct {
	key          string // its path in the file, and in a Config
	variable     string
	flag         string
	defaultValue string
	parse        func(textOrList any) (any, error)
}

var settings = []setting{
	{"preferences.defaultTimeout", "MCPGW_DEFAULT_TIMEOUT", "", "30s", single(parseTimeout)},
	{"preferences.cacheSchemas", "MCPGW_CACHE_SCHEMAS", "", "true", single(parseBool)},
	{"preferences.cacheTTL", "MCPGW_CACHE_TTL", "", "5m", single(parseSeconds)},
	{"preferences.maxRetries", "MCPGW_MAX_RETRIES", "", "3", single(parseCount)},
	{"preferences.logLevel", "MCPGW_LOG_LEVEL", "", "info", single(parseLogLevel)},

	{"gateway.listen", "MCPGW_LISTEN", "listen", "127.0.0.1:7411", single(parseListen)},
	{"gateway.publicUrl", "MCPGW_PUBLIC_URL", "public-url", "", single(parsePublicURL)},
	{"gateway.allowedHosts", "MCPGW_ALLOWED_HOSTS", "", "", listOf(parseHost)},
	{"gateway.corsOrigins", "MCPGW_CORS_ORIGINS", "", "", listOf(parseOrigin)},
	{"gateway.store", "MCPGW_STORE", "", "disk", single(parseStore)},
	{"gateway.callContents", "MCPGW_CALL_CONTENTS", "", "true", single(parseBool)},

	{"gateway.limits.maxRequestBytes", "MCPGW_MAX_REQUEST_BYTES", "", "16MiB", single(parseSize)},
	{"gateway.limits.maxResultBytes", "MCPGW_MAX_RESULT_BYTES", "", "64MiB", single(parseSize)},
	{"gateway.limits.maxBufferedBytes", "MCPGW_MAX_BUFFERED_BYTES", "", "512MiB", single(parseSize)},
	{"gateway.limits.maxInFlight", "MCPGW_MAX_IN_FLIGHT", "", "1024", single(parsePositive)},
	{"gateway.limits.maxProcesses", "MCPGW_MAX_PROCESSES", "", "256", single(parsePositive)},
	{"gateway.limits.maxServerMemory", "MCPGW_MAX_SERVER_MEMORY", "", "auto", single(parseSizeOrAuto)},
	{"gateway.limits.maxWorkerMemory", "MCPGW_MAX_WORKER_MEMORY", "", "auto", single(parseSizeOrAuto)},
	{"gateway.limits.maxBatch", "MCPGW_MAX_BATCH", "", "100", single(parsePositive)},
	{"gateway.limits.maxStoredBytes", "MCPGW_MAX_STORED_BYTES", "", "1GiB", single(parseSize)},
	{"gateway.limits.maxCallIds", "MCPGW_MAX_CALL_IDS", "", "5000000", single(parsePositive)},
	{"gateway.limits.maxLinksPerKey", "MCPGW_MAX_LINKS_PER_KEY", "", "10000", single(parsePositive)},
	{"gateway.limits.startTimeout", "MCPGW_START_TIMEOUT", "", "2m", single(parseTimeout)},

	{"gateway.limits.scriptCpuTime", "MCPGW_SCRIPT_CPU_TIME", "", "10s", single(parseTimeout)},
	{"gateway.limits.scriptTimeout", "MCPGW_SCRIPT_TIMEOUT", "", "30m", single(parseTimeout)},
	{"gateway.limits.maxScriptMemory", "MCPGW_MAX_SCRIPT_MEMORY", "", "512MiB", single(parseSize)},
	{"gateway.limits.maxScriptCalls", "MCPGW_MAX_SCRIPT_CALLS", "", "10000", single(parsePositive)},
	{"gateway.limits.maxScriptInFlight", "MCPGW_MAX_SCRIPT_IN_FLIGHT", "", "16", single(parsePositive)},
	{"gateway.limits.maxScriptBytes", "MCPGW_MAX_SCRIPT_BYTES", "", "256KiB", single(parseSize)},
	{"gateway.limits.maxScriptLogBytes", "MCPGW_MAX_SCRIPT_LOG_BYTES", "", "16KiB", single(parseSize)},
	{"gateway.limits.maxScriptsPerKey", "MCPGW_MAX_SCRIPTS_PER_KEY", "", "16", single(parsePositive)},
}

// readSettings layers the defaults, the file, the variables and the flags into c.
// Viper never sees the servers or the keys, since it would lower-case their names
// and split them at dots.
func (r *reader) readSettings(c *Config, root *tree.Node, flags *pflag.FlagSet) {
	r.ignore(r.checkKeys(root.Member("preferences"), settingsUnder("preferences.")...))
	r.checkOwnKeys(root.Member("gateway"), append(settingsUnder("gateway."), "keys")...)
	r.checkOwnKeys(root.Member("gateway").Member("limits"), settingsUnder("gateway.limits.")...)

	v := viper.New()
	for _, s := range settings {
		v.SetDefault(s.key, s.defaultValue)
		v.MustBindEnv(s.key, s.variable)
		_ = v.BindPFlag(s.key, flags.Lookup(s.flag)) // it fails only if there is no such flag
		// The file's value is expanded only if it counts, so a variable can replace one that cannot be.
		origin := s.origin(root, flags)
		if origin.Is(tree.List) {
			_ = v.MergeConfigMap(map[string]any{s.key: r.textList(origin)}) // it never fails
		} else if !origin.Unset() {
			_ = v.MergeConfigMap(map[string]any{s.key: r.text(origin)})
		}
		value, err := s.parse(v.Get(s.key))
		if err != nil {
			r.failf(origin, "%v", err)
		}
		v.Set(s.key, value)
	}
	if err := v.Unmarshal(c); err != nil { // only after a fault, since every value has its field's type
		r.failf(root, "%v", err)
	}
}

// single makes the parser of a setting that has one value.
func single[T any](parse func(string) (T, error)) func(any) (any, error) {
	return func(value any) (any, error) {
		if text, ok := value.(string); ok {
			return parse(strings.TrimSpace(text))
		}
		return nil, errNotSingle
	}
}

// listOf makes the parser of a setting that is a list, or one text with commas.
func listOf(parse func(string) (string, error)) func(any) (any, error) {
	return func(value any) (any, error) {
		texts, isList := value.([]string)
		if !isList {
			texts = trimAll(strings.Split(value.(string), ","))
		}
		var items []string
		for _, text := range texts {
			item, err := parse(text)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	}
}

// settingsUnder returns the keys of the object whose path is prefix.
func settingsUnder(prefix string) (keys []string) {
	for _, s := range settings {
		if rest, ok := strings.CutPrefix(s.key, prefix); ok {
			key, _, _ := strings.Cut(rest, ".")
			keys = append(keys, key)
		}
	}
	return slices.Compact(keys)
}

// origin returns the file's member, or if a flag or a variable replaces that, a null
// that names it for errors.
func (s setting) origin(root *tree.Node, flags *pflag.FlagSet) *tree.Node {
	switch {
	case flags.Changed(s.flag):
		return &tree.Node{Key: "--" + s.flag}
	case os.Getenv(s.variable) != "":
		return &tree.Node{Key: s.variable}
	}
	for key := range strings.SplitSeq(s.key, ".") {
		root = root.Member(key)
	}
	return root
}
