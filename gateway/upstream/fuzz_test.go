package upstream

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"mcpgw/api"
	"mcpgw/config"
)

// nowhere is a transport that loses whatever it is given.
type nowhere struct{}

func (nowhere) send(*exchange)          {}
func (nowhere) taken(*exchange) bool    { return true }
func (nowhere) withdraw(*exchange) bool { return true }
func (nowhere) close()                  {}

func bareSession(maxResultBytes int64) *Session {
	host, c := newHost()
	c.Gateway.Limits.MaxResultBytes = maxResultBytes
	s := newSession(NewServer(host, "s", config.Connection{}, "").NewPool(PoolOptions{}))
	s.wire = nowhere{}
	return s
}

func seed(f *testing.F) {
	for _, text := range []string{
		`{"jsonrpc":"2.0","id":1,"result":{"isError":true,"a":[{"id":2}]}}`,
		`{"result":{"s":"\\\"}"},"id":"1"}`,
		`x{"jsonrpc":"2.0","id":1,"error":{"code":"x"}}{"jsonrpc":"2.0","id":{},"method":"elicitation/create"}`,
		"{\n \"jsonrpc\": \"2.0\",\n \"id\": 1,\n \"result\": {\"a\": NaN, \"b\": \"\xff\"}\n}\n",
		`{"jsonrpc":"2.0","id":1,"result":{"a":"` + strings.Repeat("x", 2*framingBytes),
		"\uFEFFid: 1\r\nevent:e\rdata: a\ndata\n: comment\nretry: 5\n\ndata:  b\r\n\r\n",
	} {
		f.Add([]byte(text))
	}
}

// FuzzScan holds the scan to the JSON library, and the skimmer to the scan.
func FuzzScan(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		before := bytes.Clone(text)
		m, n, err := scan(text)
		equal(t, string(text), string(before))
		value, want := jsontext.NewDecoder(bytes.NewReader(text), api.Lenient).ReadValue()
		equal(t, err == nil, want == nil && value.Kind() == '{')
		if err != nil {
			return
		}
		equal(t, string(bytes.TrimSpace(text[:n])), string(value))
		equal(t, string(repair(value)), string(value))
		var k skimmer
		equal(t, k.object(text), n)

		var fields members
		if json.Unmarshal(value, &fields) != nil || bytes.Contains(value, []byte(`\u`)) {
			return // names are repeated, or may be escaped
		}
		equal(t, fmt.Sprintf("%s %s %s", m.id, m.result, m.failure), fmt.Sprintf("%s %s %s", fields["id"], fields["result"], fields["error"]))
		equal(t, m.isError, string(decode[members](m.result)["isError"]) == "true")
		if id := parseID(m.id); id != 0 && len(m.id) < 20 && m.result != nil {
			equal(t, fmt.Sprint(k.replies), fmt.Sprint([]int64{id}))
		}
	})
}

// FuzzLines checks that nothing on stdout yields a bad result, or costs the next
// line its reply.
func FuzzLines(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, noise []byte) {
		s := bareSession(100)
		first := s.send(query{req: &Request{}})
		s.lastID.Store(918273644)
		last := s.send(query{req: &Request{}})
		s.readLines(bytes.NewReader(fmt.Appendf(slices.Clip(noise), "\n"+`{"jsonrpc":"2.0","id":%d,"result":{"a":1}}`+"\n", last.id)))
		equal(t, string(last.result), `{"a":1}`)
		if v := first.result; v != nil && (!v.IsValid(api.Lenient) || !utf8.Valid(v) || bytes.ContainsAny(v, "\r\n") || len(v) > 100) {
			t.Errorf("got the result %q", v)
		}
		equal(t, s.srv.host.Bytes.Used(), 0)
	})
}

// FuzzEvents holds the event reader, fed whole and byte by byte, to a plain
// reading of the format.
func FuzzEvents(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		stream := ":\n" + string(text[:min(len(text), framingBytes)]) + "\n\n\n"
		var want, data []string
		name := ""
		for line := range strings.SplitSeq(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(stream), "\n") {
			field, value, _ := strings.Cut(line, ":")
			switch value = strings.TrimPrefix(value, " "); {
			case field == "event":
				name = value
			case field == "data":
				data = append(data, value)
			case line == "":
				if data != nil {
					want = append(want, name+"="+strings.Join(data, "\n"))
				}
				name, data = "", nil
			}
		}
		for _, body := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var got []string
			events := newEventReader(bareSession(0), body, new(position))
			equal(t, events.each(func(name string, data []byte) { got = append(got, name+"="+string(data)) }), nil)
			events.release()
			equal(t, fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
		}
	})
}
