package rest

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/access"
	"mcpgw/gateway/budget"
)

// binder fills an operation's input, and notes every problem on the way.
type binder struct {
	op         *api.Operation
	in         *api.Input
	given      uint64 // a bit for each of op.Params
	violations []api.Violation
}

// bind reads the operation's parameters from the path, query, body and headers.
func (x *exchange) bind() error {
	b := binder{op: x.op, in: &x.input}
	body, err := x.readBody(budget.RequestCopies)
	if err != nil {
		return err
	}
	if len(body) > budget.Small {
		x.memory.Use(checkCopies * int64(len(body)))
		defer x.memory.EndUse()
	}
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))

	b.query(x.request.URL.RawQuery)
	if len(body) > 0 && x.op.HasFields() && !b.fields(body) {
		return api.Invalid(api.ValidationError, b.violations...)
	}
	for i := range x.op.Params {
		switch p := &x.op.Params[i]; {
		case p.In == api.InPath:
			b.check(p.Name, p.Set(b.in, x.pathParam(p.Name)))
		case p.In == api.InBody && len(body) > 0:
			b.check(p.Name, p.SetJSON(b.in, body))
		case p.Required && b.given&(1<<i) == 0:
			b.refuse(p.Name, "is required")
		case p.Header != "":
			b.header(p, x.request.Header[p.Header], b.given&(1<<i) != 0)
		}
	}
	return b.finish(x.caller)
}

// bindValues binds the arguments of a tool at /mcp, each as it would have come in a
// request of its own. The tool inherits the session of its connection, but not an idempotency key.
func (x *exchange) bindValues(values api.Values) error {
	b := binder{op: x.op, in: &x.input}
	for i := range x.op.Params {
		p := &x.op.Params[i]
		text, given := values[p.Name]
		if len(text) > budget.Small {
			x.memory.Use(checkCopies * int64(len(text)))
		}
		switch {
		case !given && p.Required:
			b.refuse(p.Name, "is required")
		case !given, p.In == api.InBody && strings.TrimSpace(text) == "":
		case p.In == api.InBody:
			b.check(p.Name, p.Set(b.in, strings.TrimSpace(text)))
		case p.In == api.InField:
			b.check(p.Name, p.SetJSON(b.in, p.JSON(text)))
		default:
			b.check(p.Name, p.Set(b.in, text))
		}
		if p.Header == api.SessionHeader {
			b.header(p, x.request.Header[p.Header], given)
		}
	}
	x.memory.EndUse()
	return b.finish(x.caller)
}

// finish reports the problems, or else fills in what the caller's door and link imply.
func (b *binder) finish(caller *access.Caller) error {
	if b.violations != nil {
		return api.Invalid(api.ValidationError, b.violations...)
	}
	b.in.Format = cmp.Or(b.in.Format, caller.Default)
	caller.Format = b.in.Format
	return caller.Complete(b.in)
}

func (b *binder) refuse(path, message string) {
	const maxViolations = 50
	if len(b.violations) < maxViolations {
		b.violations = append(b.violations, api.Violation{Path: fmt.Sprintf("%.200s", path), Message: message})
	}
}

func (b *binder) check(path string, err error) {
	if err != nil {
		b.refuse(path, err.Error())
	}
}

// take marks the named parameter as given, and returns it. It refuses a name that
// is unknown or repeated, and then returns nil.
func (b *binder) take(name string) *api.Param {
	named := func(p api.Param) bool { return p.In != api.InPath && p.In != api.InBody }
	for i := range b.op.Params {
		switch p := &b.op.Params[i]; {
		case p.Name != name || !named(*p):
		case b.given&(1<<i) != 0:
			b.refuse(name, "is given more than once")
			return nil
		default:
			b.given |= 1 << i
			return p
		}
	}
	var known []string
	for _, p := range b.op.Params {
		if named(p) {
			known = append(known, p.Name)
		}
	}
	if b.op.TextArgs {
		known = append(known, api.TextArgPrefix+"NAME for one of the tool's arguments")
	}
	b.refuse(name, api.UnknownParam(known))
	return nil
}

func (b *binder) textArg(name string) (string, bool) {
	arg, ok := strings.CutPrefix(name, api.TextArgPrefix)
	return arg, ok && b.op.TextArgs
}

// query binds in the order given, which url.ParseQuery would lose.
func (b *binder) query(raw string) {
	for pair := range strings.SplitSeq(raw, "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, _ := strings.Cut(pair, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, err := url.QueryUnescape(rawValue)
		if nameErr != nil || err != nil {
			b.refuse(rawName, "is not percent-encoded; a literal % is written %25")
		} else if !utf8.ValidString(name) || !utf8.ValidString(value) {
			b.refuse(rawName, "is not valid UTF-8")
		} else if arg, ok := b.textArg(name); ok {
			b.in.TextArgs = append(b.in.TextArgs, api.TextArg{Name: arg, Value: value})
		} else if p := b.take(name); p != nil {
			b.check(name, p.Set(b.in, value))
		}
	}
}

// fields binds the members of a JSON body, and reports whether it is well formed.
func (b *binder) fields(body jsontext.Value) bool {
	if err := api.CheckJSON(body, '{'); err != nil {
		b.check("body", err)
		return false
	}
	for name, value := range api.Members(body) {
		if arg, ok := b.textArg(name); ok {
			text, err := new(api.Param).Text(value)
			b.check(name, err)
			b.in.TextArgs = append(b.in.TextArgs, api.TextArg{Name: arg, Value: text})
		} else if p := b.op.Param(name); value.Kind() == 'n' && p != nil {
			continue // generated clients send null for what is left out
		} else if p := b.take(name); p != nil {
			b.check(name, p.SetJSON(b.in, value))
		}
	}
	return true
}

// header binds a parameter from its header. Both may be given, as long as they agree.
// Only the call id and the session have a header.
func (b *binder) header(p *api.Param, values []string, given bool) {
	for _, value := range values {
		before := [...]string{b.in.CallID, b.in.Session}
		b.check(p.Header, p.Set(b.in, value))
		if given && before != [...]string{b.in.CallID, b.in.Session} {
			b.refuse(p.Name, "differs from the "+p.Header+" header")
		}
		given = true
	}
}
