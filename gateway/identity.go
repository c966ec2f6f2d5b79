package gateway

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
)

// identify gives a call that is about to be stored an id, unless it has one,
// and what tells a repeat of it from another call.
func (g *Gateway) identify(r *record, in *api.Input) {
	r.ID, r.Fingerprint, r.Origin = cmp.Or(r.ID, newID()), fingerprint(in), g.origin(in.Server, in.Steps)
}

// conflict refuses r unless it repeats the prior call of its id.
func (c *Caller) conflict(r, prior *record) error {
	switch {
	case prior.Fingerprint != r.Fingerprint:
		return api.Errorf(api.CallConflict, "Call id '%s' was used with another server, tool or arguments", r.ID).
			Suggest("Choose a new callId for a new call")
	case !sameOrigin(prior.Origin, r.Origin):
		// It may be another project's server, or this one moved and changed. Only the caller knows.
		return api.Errorf(api.CallConflict, "Call id '%s' was used under another config, with another server of the same name; choose a new callId only if this is a new call", r.ID).
			Suggest(c.suggest(api.GetCall, api.Values{"id": r.ID})).AfterSending()
	}
	return nil
}

// origin identifies the config file, and the definitions of the servers that a
// call or its steps may reach. All of a user's configs share the disk, so a name is not enough
// there. Redis serves one gateway, whose replicas may differ in detail.
func (g *Gateway) origin(server string, steps jsontext.Value) string {
	st := g.state.Load()
	if st.config.Gateway.Store != "disk" {
		return ""
	}
	var names []string
	for _, step := range api.Members(steps) {
		names = append(names, cmp.Or(api.Text(api.Member(step, "server")), server))
	}
	if names == nil {
		names = []string{server}
	}
	var parts [][]byte
	for _, s := range st.servers {
		if slices.Contains(names, s.Name) || slices.Contains(names, "") {
			parts = append(parts, []byte(s.Fingerprint()))
		}
	}
	definitions := digest(parts...)
	return digest([]byte(cmp.Or(st.config.Path, definitions))) + " " + definitions
}

// sameOrigin lets a call be repeated after its server was edited, as for a new
// token, or after its config file was moved.
func sameOrigin(a, b string) bool {
	fileA, definitionsA, _ := strings.Cut(a, " ")
	fileB, definitionsB, _ := strings.Cut(b, " ")
	return fileA == fileB || definitionsA == definitionsB
}

// fingerprint identifies the tool call, batch or read that in asks for.
func fingerprint(in *api.Input) string {
	return digest([]byte(in.Server), []byte(in.Tool), []byte(in.URI),
		canonical(in.Args), api.Marshal(in.TextArgs), canonical(in.Steps), api.Marshal(in.Transactional))
}

// canonical returns a form of v that neither spacing nor the order of keys changes.
func canonical(v jsontext.Value) jsontext.Value {
	if len(v) == 0 {
		return noArgs
	}
	v = bytes.Clone(v)
	_ = v.Format(jsontext.ReorderRawObjects(true)) // it was checked as it was bound
	return v
}
