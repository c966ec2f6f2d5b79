package openapi

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"
)

// refIndex holds the addresses within one schema. Nothing outside it is ever
// read, so a reference to a file or a host leads nowhere.
type refIndex struct {
	named map[string]*node   // by $id, and by $id#anchor
	bases map[*node]*url.URL // what each reference is relative to
}

// reference returns the address that a schema refers to. A dynamic one is taken
// as static, which it is in a schema that is a single resource.
func reference(schema *node) *node {
	return cmp.Or(schema.get("$ref"), schema.get("$dynamicRef"), schema.get("$recursiveRef"))
}

func (x *refIndex) add(n *node, base *url.URL) {
	if id := n.get("$id").str(); id != "" {
		if u, err := base.Parse(id); err == nil {
			x.named[u.String()] = n
			u.Fragment = ""
			base = u
		}
	}
	if anchor := cmp.Or(n.get("$anchor").str(), n.get("$dynamicAnchor").str()); anchor != "" {
		x.named[base.String()+"#"+anchor] = n
	}
	if reference(n).is('"') {
		x.bases[n] = base
	}
	for _, kid := range n.kids {
		x.add(kid, base)
	}
}

// resolve returns the schema that in refers to, or nil, and a word to name it by.
func (c *converter) resolve(in *node) (target *node, hint string) {
	if !reference(in).is('"') {
		return nil, ""
	}
	if c.refs == nil {
		base := &url.URL{Scheme: "tool", Host: "schema", Path: "/"}
		c.refs = &refIndex{named: map[string]*node{base.String(): c.root}, bases: map[*node]*url.URL{}}
		c.refs.add(c.root, base)
	}
	address, fragment, _ := strings.Cut(reference(in).text, "#")
	resource, err := c.refs.bases[in].Parse(address)
	if err != nil {
		return nil, ""
	}
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	if fragment != "" && fragment[0] != '/' {
		return c.refs.named[resource.String()+"#"+fragment], fragment
	}
	target, hint = c.refs.named[resource.String()], "Node"
	for _, step := range strings.Split(fragment, "/")[1:] {
		hint = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
		if i, err := strconv.Atoi(hint); err == nil && i >= 0 && i < len(target.list()) {
			target = target.kids[i]
		} else {
			target = target.get(hint)
		}
	}
	return when(target.is('{') || target.isBool(), target), cmp.Or(pascal(hint), "Part")
}

// cutLoops removes each reference that leads back to itself without stepping
// into the value, as {"$ref":"#"} does. It means nothing, and hangs consumers.
// A component is true in visits while it is being visited, and false after.
func (d *document) cutLoops(schema *node, visits map[string]bool) {
	if name := refName(schema); name != "" {
		switch active, seen := visits[name]; {
		case active:
			schema.take("$ref")
		case !seen:
			visits[name] = true
			d.cutLoops(d.schemas.get(name), visits)
			visits[name] = false
		}
	}
	for key, v := range schema.members() {
		switch key {
		case "not", "if", "then", "else":
			d.cutLoops(v, visits)
		case "allOf", "anyOf", "oneOf", "dependentSchemas":
			for _, s := range v.kids {
				d.cutLoops(s, visits)
			}
		}
	}
}
