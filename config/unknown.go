package config

import (
	"slices"
	"strings"

	"mcpgw/api"
	"mcpgw/config/tree"
)

// policyPlace returns where a key that restricts callers belongs, or "" for any other key.
func policyPlace(key string) string {
	isOneOf := func(keys ...string) bool {
		return !isCommentKey(key) && slices.ContainsFunc(keys, func(k string) bool { return api.FoldName(k) == api.FoldName(key) })
	}
	switch {
	case isOneOf("keys", "limits", "allowedHosts", "corsOrigins"):
		return `directly under "gateway"`
	case isOneOf(settingsUnder("gateway.limits.")...):
		return `under "gateway.limits"`
	case isOneOf("readOnly", "rateLimit", "admin", "metrics", "servers", "tools", "jwt", "vars"):
		return `in an entry of "gateway.keys"`
	case isOneOf("allowedTools", "allowTools", "includeTools", "enabledTools"):
		return `in a server's entry, as "allowedTools"`
	case isOneOf("disabledTools", "denyTools", "deniedTools", "disallowedTools", "excludeTools", "blockedTools"):
		return `in a server's entry, as "disabledTools"`
	case isOneOf("readOnlyTools"):
		return "in a server's entry"
	}
	return ""
}

// refuseMisplaced fails on an unknown member that was meant to restrict callers.
func (r *reader) refuseMisplaced(m *tree.Node) {
	if place := policyPlace(m.Key); place != "" {
		r.failf(m, "would restrict nothing here; it belongs %s", place)
	}
}

// ignore passes over members that we do not read, unless one is a restriction. It
// warns of those that are not known to be another client's.
func (r *reader) ignore(unknown []*tree.Node) {
	for _, m := range unknown {
		r.refuseMisplaced(m)
		if !r.foreign && !isCommentKey(m.Key) && !isForeignKey(m.Key) {
			r.warnings = append(r.warnings, r.place(m)+"unknown key, which is ignored")
		}
	}
}

// checkTop checks the keys at the top of a file, and notes whether it is another client's.
func (r *reader) checkTop(root *tree.Node, found []section) {
	c, file := ownClient, &clientFile{path: r.path}
	if len(found) > 0 {
		c = found[0].format.client
	}
	// Such a file holds all of a program's settings, among which "tools" or "admin" is not ours.
	general := c != ownClient && c != commonClient || fileNamed("settings.json")(file, nil)
	r.foreign = general || fileNamed("claude_desktop_config.json", "cline_mcp_settings.json", "mcp.json", "mcp_config.json")(file, nil)
	if c.ownLayout {
		return
	}
	unknown := r.checkKeys(root, "servers", "mcpServers", "mcp.servers", "preferences", "gateway")
	if general {
		unknown = slices.DeleteFunc(unknown, func(m *tree.Node) bool { return !strings.EqualFold(m.Key, "keys") })
	}
	r.ignore(unknown)
}

// foreignKeys are keys that mean nothing to a gateway, and that come along when
// another client's entry or file is copied.
var foreignKeys = []string{
	"alwaysAllow", "autoApprove", "dev", "gallery", "globalShortcut", "imports", "inputs", "lifecycle", "mcp", "menuBarEnabled",
	"name", "projects", "required", "source", "trust", "version", "watchPaths",
}

func isForeignKey(key string) bool {
	spelt := func(s spelling) bool { return strings.EqualFold(s.theirs, key) }
	return containsFold(foreignKeys, key) || slices.ContainsFunc(translatedOAuthSpellings, spelt) ||
		slices.ContainsFunc(clients, func(c *client) bool { return slices.ContainsFunc(c.spellings, spelt) })
}
