package mcpserver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tiktoken-go/tokenizer"

	"mcpgw/api"
	"mcpgw/api/client"
)

// mirror stands in for REST. It answers with the request as text, but the tool
// "hang" waits to be cancelled and "slow" reports progress.
type mirror struct{ started, cancelled chan struct{} }

func newMirror() mirror { return mirror{make(chan struct{}, 1000), make(chan struct{}, 1000)} }

func (m mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	envelope := api.Data(strings.TrimSpace(r.RequestURI+" "+string(body))).Envelope(nil, time.Now())
	switch {
	case strings.Contains(r.URL.Path, "/hang/"):
		m.started <- struct{}{}
		<-r.Context().Done()
		m.cancelled <- struct{}{}
	case strings.Contains(r.URL.Path, "/slow/") && strings.Contains(r.Header.Get("Accept"), api.EventStream):
		w.Header().Set("Content-Type", "text/event-stream")
		for _, n := range []int{1, 2, 1} {
			fmt.Fprintf(w, "event: progress\ndata: {\"progress\":%d,\"total\":3}\n\n", n)
		}
		fmt.Fprintf(w, "event: result\ndata: %s\n", envelope)
	default:
		_, _ = w.Write(envelope)
	}
}

type reply struct {
	ID     jsontext.Value `json:"id"`
	Params api.Progress   `json:"params"`
	Error  struct {
		Code int `json:"code"`
	} `json:"error"`
	Result struct {
		Content []api.Block    `json:"content"`
		IsError bool           `json:"isError"`
		Tools   jsontext.Value `json:"tools"`
	} `json:"result"`
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in %.200s", err, text)
	}
	return v
}

// shown returns the request that the mirror saw, or else the error.
func (r reply) shown(t *testing.T) string {
	t.Helper()
	if len(r.Result.Content) == 0 {
		return fmt.Sprint(r.Error.Code)
	}
	e := decode[api.Envelope](t, r.Result.Content[0].Text)
	if e.Success == r.Result.IsError {
		t.Errorf("isError is %v beside %+v", r.Result.IsError, e)
	}
	if e.Error != nil {
		return string(e.Error.Code) + " " + e.Error.Message
	}
	return decode[string](t, string(e.Data))
}

func request(id int, tool, arguments string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s,"_meta":{"progressToken":"p"}}}`, id, tool, arguments)
}

func hang(id int) string { return request(id, "tools-exec", `{"server":"s","tool":"hang"}`) }

func cancellation(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

// converse sends lines and closes stdin, and returns all that comes back.
func converse(t *testing.T, o Options, lines ...string) (replies []reply) {
	t.Helper()
	var out strings.Builder
	c := &client.Client{Transport: client.InProcess(newMirror())}
	if err := ServeStdio(t.Context(), c, o, strings.NewReader(strings.Join(lines, "\r\n")), &out); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(out.String()) {
		replies = append(replies, decode[reply](t, line))
	}
	return replies
}

func TestToolListsFitTheirBudgets(t *testing.T) {
	for _, want := range []struct {
		core          bool
		tools, tokens int
	}{{false, 28, 3000}, {true, 8, 700}} {
		list := converse(t, Options{Core: want.core}, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)[0].Result.Tools
		sizes := []int{api.Tokens(len(list))}
		for _, encoding := range []tokenizer.Encoding{tokenizer.O200kBase, tokenizer.Cl100kBase} {
			codec, _ := tokenizer.Get(encoding)
			n, err := codec.Count(string(list))
			if err != nil {
				t.Fatal(err)
			}
			sizes = append(sizes, n)
		}
		tools := decode[[]api.Tool](t, string(list))
		t.Logf("%d tools: bytes/4, o200k and cl100k are %v", len(tools), sizes)
		if len(tools) != want.tools || slices.Max(sizes) >= want.tokens {
			t.Errorf("want %d tools in under %d tokens", want.tools, want.tokens)
		}
	}
}

func TestArgumentsReachTheGatewayAsGiven(t *testing.T) {
	const exec, invalid = "/servers/s/tools/t/exec?keepMedia=true&maxTokens=", "VALIDATION_ERROR Invalid input: "
	const exact = `{"z":9007199254740993,"a":1.10,"huge":1e9999999,"no":false,"nil":null}`
	large := `{"text":"` + strings.Repeat("x", 5<<20) + `"}`
	for _, c := range []struct{ tool, arguments, want string }{
		{"tools-exec", `{"server":"s","tool":"t","args":` + exact + `}`, exec + "5000 " + exact},
		{"tools-exec", `{"server":"s","tool":"t","args":` + large + `}`, exec + "5000 " + large},
		{"tools-exec", `{"server":"s","tool":"t","args":"{\"b\":1}","maxTokens":9,"jq":null,"validate":false}`, exec + `9&validate=false {"b":1}`},
		{"calls-get", `{"id":"c","page":2}`, "/calls/c?keepMedia=true&page=2"},
		{"tools-batch", `{"operations":[]}`, `/batch {"keepMedia":true,"maxTokens":5000,"operations":[]}`},
		{"servers-list", `null`, "/servers"},
		{"servers-list", `[]`, invalid + "the arguments must be a JSON object"},
		{"tools-exec", `{"server":"s","tool":"t","tool":"u"}`, invalid + "tool: is given more than once"},
		{"tools-exec", `{"server":7,"tool":null,"args":"{"}`, invalid + "server: must be a string; tool: is required"},
		{"tools-exec", `{"server":"s","tool":"t","keepMedia":false}`, invalid + "keepMedia: is unknown"},
		{"servers-info", `{"Server":"s"}`, invalid + "Server: is unknown; the parameters are server, format; server: is required"},
		{"links-create", `{}`, "-32602"},
		{"servers-add", `{}`, "-32602"},
	} {
		if got := converse(t, Options{Format: api.FormatJSON}, request(1, c.tool, c.arguments))[0].shown(t); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s %.100s:\n got %.200s\nwant %.200s", c.tool, c.arguments, got, c.want)
		}
	}
}

func TestProgressRisesAndComesBeforeTheResult(t *testing.T) {
	r := converse(t, Options{}, request(1, "tools-exec", `{"server":"s","tool":"slow"}`))
	if len(r) != 4 || r[0].Params != (api.Progress{Progress: 1, Total: 3}) || r[2].Params.Progress <= r[1].Params.Progress || string(r[3].ID) != "1" {
		t.Errorf("got %+v", r)
	}
}

func TestALargeEnvelopeArrivesWhole(t *testing.T) {
	args := `{"a":"` + strings.Repeat(`é😀\"\\<`+"\u2028", 20_000) + `"}`
	for _, tool := range []string{"echo", "slow"} { // over HTTP, JSON and events
		line := request(1, "tools-exec", `{"server":"s","tool":"`+tool+`","args":`+args+`}`)
		replies := converse(t, Options{}, line)
		body := post(t.Context(), overHTTP(newMirror()), "/mcp", "", line).Body.String()
		if strings.Contains(body, "\u2028") {
			t.Error("a client that splits lines as Python does would cut the message")
		}
		for _, r := range []reply{replies[len(replies)-1], decode[reply](t, body[strings.LastIndex(body, `{"jsonrpc"`):])} {
			if !strings.HasSuffix(r.shown(t), " "+args) {
				t.Errorf("%s was changed", tool)
			}
		}
	}
}

func TestNoBadMessageEndsTheSession(t *testing.T) {
	var got []string
	for _, r := range converse(t, Options{}, "hello", "", "[]", `{"jsonrpc":"2.0","id":5,"error":{"code":1,"message":"m"}}`,
		`{"jsonrpc":"2.0","id":2,"method":"nope"}`, strings.Repeat("x", maxMessage), request(3, "servers-list", `{},"arguments":{}`),
		request(1, "servers-list", "{}")) {
		got = append(got, r.shown(t))
	}
	if slices.Sort(got); strings.Join(got, " ") != "-32600 -32600 -32601 -32700 -32700 /servers" {
		t.Errorf("got %v", got)
	}
}

func TestSlowCallsBlockNothingAndCancelledOnesStaySilent(t *testing.T) {
	const slow = 300
	m := newMirror()
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	go func() {
		out.CloseWithError(ServeStdio(t.Context(), &client.Client{Transport: client.InProcess(m)}, Options{}, in, out))
	}()
	for id := range slow {
		fmt.Fprintln(toServer, hang(id))
		<-m.started
	}
	fmt.Fprintln(toServer, request(slow, "servers-list", "{}"))
	replies := bufio.NewReader(fromServer)
	if line, _ := replies.ReadString('\n'); decode[reply](t, line).shown(t) != "/servers" {
		t.Errorf("got %s", line)
	}
	for id := range slow {
		fmt.Fprintln(toServer, cancellation(id))
		<-m.cancelled
	}
	fmt.Fprintln(toServer, hang(-1)+"\n"+cancellation(-1))
	toServer.Close()
	if rest, err := io.ReadAll(replies); len(rest) > 0 || err != nil {
		t.Errorf("then came %s, %v", rest, err)
	}
}

func TestABrokenStdoutCancelsWhatRuns(t *testing.T) {
	in, toServer := io.Pipe()
	defer toServer.Close()
	fromServer, out := io.Pipe()
	fromServer.Close()
	go fmt.Fprintln(toServer, hang(1)+"\n"+request(2, "servers-list", "{}"))
	err := ServeStdio(t.Context(), &client.Client{Transport: client.InProcess(newMirror())}, Options{}, in, out)
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// overHTTP returns /mcp in front of a REST handler.
func overHTTP(rest http.Handler) http.Handler {
	h := NewHandler("")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		h.Serve(recorder{w.(*httptest.ResponseRecorder)}, r, body, client.Client{Transport: client.InProcess(rest)})
	})
}

type recorder struct{ *httptest.ResponseRecorder }

func (r recorder) Send(data []byte) { _, _ = r.Write(data) }

func post(ctx context.Context, h http.Handler, target, session, body string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequestWithContext(ctx, http.MethodPost, target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Mcp-Session-Id", session)
	h.ServeHTTP(w, r)
	return w
}

func TestOverHTTPOnlyItsOwnClientCancelsACall(t *testing.T) {
	const initialize = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`
	m, ctx := newMirror(), t.Context()
	running := make(chan context.Context, 1)
	h := overHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		running <- r.Context()
		m.ServeHTTP(w, r)
	}))
	// Another replica hands out the ids.
	open := func() string { return post(ctx, overHTTP(m), "/mcp", "", initialize).Header().Get("Mcp-Session-Id") }
	for _, mine := range []string{"", open()} {
		connection, hangUp := context.WithCancel(ctx)
		go post(connection, h, "/mcp", mine, hang(1))
		call := <-running
		post(ctx, h, "/mcp", "", cancellation(1))
		post(ctx, h, "/mcp", open(), cancellation(1))
		if call.Err() != nil {
			t.Error("a stranger cancelled the call")
		}
		if mine == "" {
			hangUp()
		} else {
			post(ctx, h, "/mcp", mine, cancellation(1))
		}
		<-m.cancelled
		hangUp()
	}
}

func TestOverHTTPTheQueryPicksTheTools(t *testing.T) {
	h := overHTTP(newMirror())
	for target, want := range map[string]string{"/mcp": "/servers", "/mcp?tools=core": "-32602", "/mcp?tools=cor": "-32600"} {
		w := post(t.Context(), h, target, "", request(1, "servers-list", "{}"))
		if got := decode[reply](t, w.Body.String()).shown(t); got != want {
			t.Errorf("%s: got %s, want %s", target, got, want)
		}
	}
}
