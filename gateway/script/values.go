package script

import (
	"bytes"
	"errors"
	"io"
	"math/big"
	"strconv"
	"strings"

	"github.com/dop251/goja"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/gateway/result"
)

// maxSafeInteger is the last integer that no other rounds to as a double.
const maxSafeInteger = 1<<53 - 1

// parseJSON is JSON.parse, except that an integer which a double would round becomes a BigInt.
func parseJSON(vm *goja.Runtime, text []byte) (goja.Value, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), api.Lenient)
	value, err := readValue(vm, dec)
	if errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more text after the value")
	}
	return value, nil
}

func readValue(vm *goja.Runtime, dec *jsontext.Decoder) (goja.Value, error) {
	token, err := dec.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '"':
		return vm.ToValue(token.String()), nil
	case '0':
		return number(vm, token.String()), nil
	case 't', 'f':
		return vm.ToValue(token.Bool()), nil
	case '[':
		var items []any
		for dec.PeekKind() != ']' {
			item, err := readValue(vm, dec)
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		_, err = dec.ReadToken()
		return vm.NewArray(items...), err
	case '{':
		object := vm.NewObject()
		for dec.PeekKind() != '}' {
			if token, err = dec.ReadToken(); err != nil {
				return nil, err
			}
			name := token.String()
			member, err := readValue(vm, dec)
			if err != nil {
				return nil, err
			}
			define(object, name, member, goja.FLAG_TRUE)
		}
		_, err = dec.ReadToken()
		return object, err
	}
	return goja.Null(), nil
}

func number(vm *goja.Runtime, digits string) goja.Value {
	f, _ := strconv.ParseFloat(digits, 64) // out of range, it gives an infinity
	if max(f, -f) > maxSafeInteger {
		if n, isInteger := new(big.Int).SetString(digits, 10); isInteger {
			return vm.ToValue(n)
		}
	}
	return vm.ToValue(f)
}

// define adds a property without running a setter, such as that of __proto__.
func define(object *goja.Object, name string, value goja.Value, enumerable goja.Flag) {
	_ = object.DefineDataProperty(name, value, goja.FLAG_TRUE, goja.FLAG_TRUE, enumerable) // only a frozen object refuses
}

// parse is parseJSON for a function that the script called. It throws a SyntaxError.
func (r *run) parse(text []byte) goja.Value {
	value, err := parseJSON(r.vm, text)
	if err != nil {
		panic(r.newError("SyntaxError", "Not JSON: "+strings.TrimPrefix(err.Error(), "jsontext: ")))
	}
	return value
}

// toJSON encodes a value that leaves the script. It throws if that cannot be done within limit.
func (r *run) toJSON(value goja.Value, limit int64, setting string) jsontext.Value {
	text, err := r.encode(nil, value)
	throw(err)
	const room = "[[[[[[[[" // for the envelopes that go around the value, since decoders bound the whole depth
	v := jsontext.Value(room + text.String() + strings.Repeat("]", len(room)))
	if int64(len(v)-2*len(room)) > limit {
		panic(r.newError("RangeError", "The value is over "+strconv.FormatInt(limit, 10)+" bytes as JSON ("+setting+")"))
	}
	// Cutting a string can leave half of a surrogate pair, which Format replaces.
	if v.Format(jsontext.AllowInvalidUTF8(true)) != nil {
		panic(r.newError("RangeError", "The value is nested too deeply"))
	}
	return v[len(room) : len(v)-len(room)]
}

func (r *run) newError(class, message string) *goja.Object {
	thrown, err := r.vm.New(r.vm.Get(class), r.vm.ToValue(message))
	throw(err)
	return thrown
}

// newResult returns a call's result, with text and json beside its members.
// Each is parsed when it is first read, since most scripts read only one.
func (r *run) newResult(a Answer) *goja.Object {
	object := r.vm.NewObject()
	lazy := func(name string, enumerable goja.Flag, compute func() goja.Value) {
		var value goja.Value
		get := r.vm.ToValue(func(goja.FunctionCall) goja.Value {
			if value == nil {
				value = compute()
			}
			return value
		})
		set := r.vm.ToValue(func(call goja.FunctionCall) goja.Value {
			value = call.Argument(0)
			return goja.Undefined()
		})
		_ = object.DefineAccessorProperty(name, get, set, goja.FLAG_TRUE, enumerable) // the object is new
	}
	for name, member := range api.Members(a.Result) {
		lazy(name, goja.FLAG_TRUE, func() goja.Value { return r.parse(member) })
	}
	lazy("json", goja.FLAG_FALSE, func() goja.Value { return r.parse(result.Render(a.Kind, a.Result).Data()) })
	lazy("text", goja.FLAG_FALSE, func() goja.Value {
		var texts []string
		for _, block := range result.Render(a.Kind, a.Result).Blocks {
			if block.Text != nil {
				texts = append(texts, api.Text(block.Text))
			}
		}
		return r.vm.ToValue(strings.Join(texts, "\n"))
	})
	return object
}
