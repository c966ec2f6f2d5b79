package calls

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/access"
	"mcpgw/gateway/store"
)

// identify gives a call that is about to be stored an id, unless it has one. It
// also adds what tells a repeat of the call from another call under the same id.
func (r *Runner) identify(c *access.Caller, record *store.Call, in *api.Input) {
	record.ID = cmp.Or(record.ID, api.RandomID(16))
	record.Fingerprint, record.Origin = fingerprint(c, in), r.origin(c, in.Server, in.Steps)
}

// conflict refuses a call unless it repeats the prior call of its id.
func conflict(c *access.Caller, call, prior *store.Call) error {
	switch {
	case prior.Fingerprint != call.Fingerprint:
		suggestion := "Choose a new callId for a new call"
		if c.Format == api.FormatText {
			suggestion = "For a new call, use " + c.Option("callId", api.RandomID(8))
		}
		return api.Errorf(api.CallConflict, "Call id '%s' was used with another server, tool, script or arguments", call.ID).Suggest(suggestion)
	case !sameOrigin(prior.Origin, call.Origin):
		// It may be another project's server, or this one after it was moved and changed. Only the caller knows.
		return api.Errorf(api.CallConflict, "Call id '%s' was used in another project, with other variables or under another config, with another server of the same name; choose a new callId only if this is a new call", call.ID).
			Suggest(c.Suggest(api.GetCall, api.Values{"id": call.ID})).AfterSending()
	}
	return nil
}

// origin identifies the config file, the entries of the servers that a call or its
// steps may reach, and what they take from the caller: its project, and a command's
// variables, which may choose another account or database. All of a user's
// configs share the disk store, so a server's name is not enough there. Redis serves
// one gateway, whose replicas may differ in detail, so there only the project counts.
func (r *Runner) origin(c *access.Caller, server string, steps jsontext.Value) string {
	var names []string
	for _, step := range api.Members(steps) {
		names = append(names, cmp.Or(api.Text(api.Member(step, "server")), server))
	}
	if names == nil {
		names = []string{server}
	}
	entries := r.servers.Entries(c, func(name string) bool { return slices.Contains(names, name) || slices.Contains(names, "") })
	var file, definitions, project, variables string
	if cfg := r.servers.Config(); cfg.Gateway.Store == "disk" {
		var parts [][]byte
		for _, s := range entries {
			parts = append(parts, []byte(s.Fingerprint()))
		}
		definitions = api.Digest(parts...)
		file = api.Digest([]byte(cmp.Or(cfg.Path, definitions)))
	}
	for _, s := range entries {
		if s.Uses.Project != nil {
			project = api.Digest([]byte(*s.Uses.Project))
		}
		if s.Uses.Variables && c.IsUser() {
			variables = api.Digest([]byte(variables), []byte(s.Fingerprint()))
		}
	}
	return strings.TrimRight(file+" "+definitions+" "+project+" "+variables, " ")
}

// sameOrigin lets a call be repeated after its server was edited, as for a new
// token, or after its config file was moved, but not for another project or other variables.
func sameOrigin(a, b string) bool {
	fileA, definitionsA, projectA, variablesA := splitOrigin(a)
	fileB, definitionsB, projectB, variablesB := splitOrigin(b)
	agree := func(x, y string) bool { return x == y || x == "" || y == "" }
	return (fileA == fileB || definitionsA == definitionsB) && agree(projectA, projectB) && agree(variablesA, variablesB)
}

func splitOrigin(origin string) (file, definitions, project, variables string) {
	file, rest, _ := strings.Cut(origin, " ")
	definitions, rest, _ = strings.Cut(rest, " ")
	project, variables, _ = strings.Cut(rest, " ")
	return file, definitions, project, variables
}

// fingerprint identifies the tool call, batch, script or read that in asks for.
// It counts its memory against c's account, so call EndUse on that before any wait.
func fingerprint(c *access.Caller, in *api.Input) string {
	const sortCopies = 8 // for an object of short members
	c.Memory.Use(sortCopies * int64(len(in.Args)+len(in.Steps)))
	if in.Script != "" {
		return api.Digest([]byte(in.Script), canonical(in.Args))
	}
	return api.Digest([]byte(in.Server), []byte(in.Tool), []byte(in.URI),
		canonical(in.Args), api.Marshal(in.TextArgs), canonical(in.Steps), api.Marshal(in.Transactional))
}

// canonical returns a form of v that neither spacing nor the order of keys changes.
func canonical(v jsontext.Value) jsontext.Value {
	if len(v) == 0 {
		return emptyObject
	}
	v = bytes.Clone(v)
	_ = v.Format(jsontext.ReorderRawObjects(true), jsontext.AllowDuplicateNames(true)) // it was checked as it was bound
	return v
}
