package schema

import (
	"slices"
	"strings"

	"github.com/hbollon/go-edlib"

	"mcpgw/api"
)

// JSON Schema lets an object have names that its schema does not declare, but
// most servers drop them in silence, so that "dry_run" for "dryRun" edits the
// file. The check in this file refuses such names.

// A part is one of the schemas that speak of a value. Any part may declare a
// name or allow others, but only one that applies can cause a refusal.
type part struct {
	schema  *Node
	applies bool // it is under no condition, and in no branch that the value fails
}

// An outline holds all the parts that speak of one value.
type outline struct {
	parts []part
	open  bool // some part allows names that it does not declare, or may do so
}

// checkNames refuses the near misses in v, at any depth. If strict is set, it
// refuses every undeclared name of v itself.
func (c *checker) checkNames(parts []part, v value, strict bool) {
	if v.kind()&(array|object) == 0 || !slices.ContainsFunc(parts, func(p part) bool { return p.applies }) {
		return
	}
	var o outline
	listed := false
	for _, p := range parts {
		listed = c.gather(&o, p, v) || listed
	}
	if listed && !o.open {
		c.checkOwnNames(&o, v, strict)
	}
	for to, child := range v.children() {
		if child.kind()&scalar == 0 && c.spend(len(child)) && !c.done() {
			c.enter(to)
			c.checkNames(c.partsAt(&o, to), child, false)
			c.leave()
		}
	}
}

func (c *checker) checkOwnNames(o *outline, v value, strict bool) {
	var known []string
	for _, p := range o.parts {
		if p.applies {
			known = append(known, p.schema.Get("properties").Keys()...)
		}
	}
	c.spend(len(known))
	for quoted := range v.members() {
		name := string(quoted.text())
		if !c.spend(len(o.parts)) || slices.ContainsFunc(o.parts, func(p part) bool { return p.schema.declares(name) }) {
			continue
		}
		if c.spend(visitCost * len(known)); c.done() {
			return
		}
		if meant := nearMiss(name, known); strict || meant != "" && c.spend(len(v)) && !v.has(meant) {
			c.enter(step{name: []byte(name)})
			c.fail("%v", unknownName{name: name, known: known})
			c.leave()
		}
	}
}

// gather adds to o a part, and the parts that it brings to bear on v. It reports
// whether they list properties that apply, whichever fitting branch the server takes.
func (c *checker) gather(o *outline, p part, v value) (listed bool) {
	s := p.schema
	if s == nil {
		return false
	}
	if c.depth == maxDepth || !c.spend(visitCost) {
		o.open = true
		return false
	}
	c.depth++
	defer func() { c.depth-- }()
	o.parts, o.open = append(o.parts, p), o.open || s.allowsOthers()

	listed = c.gather(o, part{s.Get("$ref").Target(), p.applies}, v)
	for key, sub := range s.Subschemas() {
		switch key {
		case "allOf":
			listed = c.gather(o, part{sub, p.applies}, v) || listed
		case "if", "then", "else", "dependentSchemas":
			c.gather(o, part{sub, false}, v)
		}
	}
	for _, key := range []string{"anyOf", "oneOf"} {
		listed = c.gatherBranches(o, s.Get(key).Items(), p.applies, v) || listed
	}
	return listed || p.applies && len(s.Get("properties").Keys()) > 0
}

func (c *checker) gatherBranches(o *outline, branches []*Node, applies bool, v value) (listed bool) {
	fitting, listing := 0, 0
	for _, branch := range branches {
		fits := false
		if applies {
			fits, _ = c.fits(branch, v)
		}
		if fits {
			fitting++
		}
		if c.gather(o, part{branch, fits}, v) {
			listing++
		}
	}
	return fitting > 0 && listing == fitting
}

// partsAt returns the parts that an outline gives one member or item.
func (c *checker) partsAt(o *outline, to step) (parts []part) {
	for _, p := range o.parts {
		for _, sub := range []part{{c.child(p.schema, to), p.applies}, {p.schema.Get("contains"), false}} {
			if c.spend(1+len(parts)) && sub.schema != nil && !slices.Contains(parts, sub) {
				parts = append(parts, sub)
			}
		}
	}
	return parts
}

// allowsOthers reports whether a schema has any way to allow names that it does not declare.
func (n *Node) allowsOthers() bool {
	for key, arg := range n.Members() {
		switch key {
		case "additionalProperties", "unevaluatedProperties":
			if !arg.acceptsNothing() {
				return true
			}
		case "patternProperties", "propertyNames", "$dynamicRef":
			return true
		}
	}
	return n.hidesNames || n.Get("minProperties").Float() > float64(len(n.Get("properties").Keys()))
}

// declares reports whether a schema's own keywords mention a name, be it only in an example.
func (n *Node) declares(name string) bool {
	isName := func(item *Node) bool { return item.text == name }
	hasName := func(object *Node) bool { return object.Get(name) != nil }
	listsName := func(list *Node) bool { return slices.ContainsFunc(list.values, isName) }
	for key, arg := range n.Members() {
		found := false
		switch key {
		case "properties", "dependentSchemas", "default", "const":
			found = hasName(arg)
		case "examples", "enum":
			found = slices.ContainsFunc(arg.values, hasName)
		case "required":
			found = listsName(arg)
		case "dependentRequired":
			found = hasName(arg) || slices.ContainsFunc(arg.values, listsName)
		}
		if found {
			return true
		}
	}
	return false
}

// nearMiss returns the known name that name is a slip for, or "". It is stricter
// than the search for similar tools, since it can refuse a call.
func nearMiss(name string, known []string) (meant string) {
	const maxCompared = 64 // bytes of a name
	if len(name) > maxCompared {
		return ""
	}
	given := api.FoldName(name)
	for _, candidate := range known {
		switch want := api.FoldName(candidate); {
		case want == given:
			return candidate
		case meant == "" && len(want) <= maxCompared && isOneSlipApart(want, given):
			meant = candidate
		}
	}
	return meant
}

// isOneSlipApart reports whether two names differ by one more letter, or by two
// swapped ones. Short names, numbered names, and names with one letter replaced,
// such as xAxis and yAxis, are more often different names.
func isOneSlipApart(a, b string) bool {
	const minLength = 5
	if max(len(a), len(b)) < minLength || strings.ContainsAny(a+b, "0123456789") {
		return false
	}
	replaced, err := edlib.HammingDistance(a, b) // it fails if the lengths differ
	return (err != nil || replaced == 2) && edlib.OSADamerauLevenshteinDistance(a, b) == 1
}
