package client_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"mcpgw/api"
	"mcpgw/api/client"
	"mcpgw/gateway/testenv"
)

func TestMain(m *testing.M) {
	testenv.Seed()
	goleak.VerifyTestMain(m)
}

var call = api.Values{"server": "s", "tool": "t"}

// seen is what mirror answers with.
type seen struct{ Method, Target, Key, Body string }

func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(api.Data(seen{r.Method, r.RequestURI, r.Header.Get("Authorization"), string(body)}).Envelope(nil, time.Now()))
}

func overTCP(t *testing.T, h http.HandlerFunc) *client.Client {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return &client.Client{Base: server.URL, Transport: server.Client().Transport}
}

func inProcess(_ *testing.T, h http.HandlerFunc) *client.Client {
	return &client.Client{Transport: client.InProcess(h)}
}

func eachTransport(t *testing.T, h http.HandlerFunc, test func(*testing.T, *client.Client)) {
	t.Run("tcp", func(t *testing.T) { test(t, overTCP(t, h)) })
	t.Run("in process", func(t *testing.T) { test(t, inProcess(t, h)) })
}

func decode[T any](t rapid.TB, data []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(data, &v); err != nil {
		t.Fatalf("%v in %s", err, data)
	}
	return v
}

func mirrored(t rapid.TB, envelope []byte) seen {
	t.Helper()
	return decode[seen](t, decode[api.Envelope](t, envelope).Data)
}

func wantFailure(t *testing.T, answer client.Answer, code api.Code, sent bool) {
	t.Helper()
	if e := decode[api.Envelope](t, answer.Body).Error; e == nil || e.Code != code || e.Sent != sent || answer.Exit != code.Exit() {
		t.Errorf("got exit %d and %s, want %s with sent=%t", answer.Exit, answer.Body, code, sent)
	}
}

func TestValuesTravelWhereTheOperationSays(t *testing.T) {
	eachTransport(t, mirror, func(t *testing.T, c *client.Client) {
		c.Key = "k"
		for op, test := range map[*api.Operation]struct {
			values api.Values
			want   seen
		}{
			api.ListTools: {api.Values{"server": "org/repo", "level": "brief"}, seen{"GET", "/servers/org%2Frepo/tools?level=brief", "Bearer k", ""}},
			api.ExecTool: {
				api.Values{"server": "s", "tool": "t", "args": `{"n": 1.10}`, "callId": "c"},
				seen{"POST", "/servers/s/tools/t/exec?callId=c", "Bearer k", `{"n": 1.10}`},
			},
			api.Exec: {
				api.Values{"tool": "7", "arg.zip": "00501", "maxTokens": "9", "validate": "false", "wait": "2s"},
				seen{"POST", "/exec", "Bearer k", `{"arg.zip":"00501","maxTokens":9,"tool":"7","validate":false,"wait":"2s"}`},
			},
		} {
			if got := mirrored(t, c.Do(t.Context(), op, test.values, nil).Body); got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		}
	})
}

func TestNoValueChangesTheShapeOfABody(t *testing.T) {
	c := inProcess(t, mirror)
	pieces := rapid.SampledFrom([]string{`{}`, `{`, `}`, `"`, `\`, `,"tool":"other"`, `,"x":`, `1`, ` `, `[`, `]`})
	rapid.Check(t, func(rt *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(rt, "pieces"), "")
		answer := c.Do(t.Context(), api.Exec, api.Values{"tool": "safe", "args": text, "arg." + text: text}, nil)
		var fields map[string]jsontext.Value
		err := json.Unmarshal([]byte(mirrored(rt, answer.Body).Body), &fields, api.Lenient)
		if err != nil || len(fields) != 3 || string(fields["tool"]) != `"safe"` {
			rt.Fatalf("sent %s (%v)", answer.Body, err)
		}
	})
}

func TestValuesThatCannotTravelAreRefused(t *testing.T) {
	c := inProcess(t, mirror)
	wantFailure(t, c.Do(t.Context(), api.ExecTool, api.Values{"tool": "t"}, nil), api.ValidationError, false)
	wantFailure(t, c.Do(t.Context(), api.Exec, api.Values{"tool": "t", "arg.a": "caf\xe9"}, nil), api.ValidationError, false)
}

func TestAFailureKeepsItsBytesAndExitCode(t *testing.T) {
	body := api.Reply{Data: []byte(`{"n":9007199254740993}`)}.Envelope(api.Errorf(api.ToolNotFound, "no"), time.Now())
	answer := inProcess(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) }).Do(t.Context(), api.ExecTool, call, nil)
	if answer.Exit != 15 || string(answer.Body) != string(body) {
		t.Errorf("got exit %d and %s", answer.Exit, answer.Body)
	}
}

func TestACallThatMayHaveRunIsSentOnceAndSaysSo(t *testing.T) {
	for name, answer := range map[string]http.HandlerFunc{
		"dropped":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"redirected": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/x", http.StatusTemporaryRedirect) },
		"proxy page": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>", http.StatusBadGateway) },
		"proxy JSON": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"success":false,"error":"x"}`) },
		"cut short":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"success":true,"data":{"a"`) },
	} {
		t.Run(name, func(t *testing.T) {
			var posts atomic.Int32
			eachTransport(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/servers": // leaves a kept-alive connection, on which net/http resends most readily
					mirror(w, r)
					return
				case r.Method == http.MethodPost:
					posts.Add(1)
				}
				answer(w, r)
			}, func(t *testing.T, c *client.Client) {
				c.Do(t.Context(), api.ListServers, nil, nil)
				wantFailure(t, c.Do(t.Context(), api.ExecTool, api.Values{"server": "s", "tool": "t", "callId": "c"}, nil), api.OutcomeUnknown, true)
				wantFailure(t, c.Do(t.Context(), api.ListCalls, nil, nil), api.GatewayUnreachable, false)
				if n := posts.Swap(0); n != 1 {
					t.Errorf("sent %d times", n)
				}
			})
		})
	}
}

func TestACallThatNeverLeftSaysSo(t *testing.T) {
	c := client.Client{Base: "http://" + testenv.FreeAddr(t)}
	wantFailure(t, c.Do(t.Context(), api.ExecTool, call, nil), api.GatewayUnreachable, false)
}

func TestProgressArrivesBeforeTheResultIsWritten(t *testing.T) {
	reported := make(chan api.Progress)
	eachTransport(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", strings.Split(r.Header.Get("Accept"), ",")[0])
		fmt.Fprint(w, ": hello\n\nevent: progress\r\ndata: {\"progress\":1,\"total\":2}\r\n\r\n")
		http.NewResponseController(w).Flush()
		fmt.Fprintf(w, "event: result\ndata: {\"success\":true,\ndata: \"data\":%v}\n\n", (<-reported).Total)
	}, func(t *testing.T, c *client.Client) {
		answer := c.Do(t.Context(), api.ExecTool, call, func(p api.Progress) { reported <- p })
		if want := "{\"success\":true,\n\"data\":2}\n"; string(answer.Body) != want || answer.Exit != 0 {
			t.Errorf("got exit %d and %q", answer.Exit, answer.Body)
		}
	})
}

func TestCancellingHangsUpOnTheHandler(t *testing.T) {
	started, ended := make(chan bool), make(chan bool)
	eachTransport(t, func(_ http.ResponseWriter, r *http.Request) {
		started <- true
		<-r.Context().Done()
		ended <- true
	}, func(t *testing.T, c *client.Client) {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-started; cancel() }()
		wantFailure(t, c.Do(ctx, api.ExecTool, call, nil), api.OperationCancelled, true)
		<-ended
	})
}

func TestAnInProcessHandlerSeesTheCallersContext(t *testing.T) {
	type key struct{}
	c := inProcess(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Context().Value(key{})) })
	if got := c.Get(context.WithValue(t.Context(), key{}, "caller"), "/"); string(got.Body) != "caller" {
		t.Errorf("got %s", got.Body)
	}
}

func TestACurlLineSendsWhatDoSends(t *testing.T) {
	testenv.Program(t, "curl")
	c := overTCP(t, mirror)
	for _, text := range []string{"it's \"$HOME\" `id` \\ !\n[a]{b}", "..", "@file", strings.Repeat("long ", 40_000)} {
		short := text[:min(len(text), 99)]
		for op, values := range map[*api.Operation]api.Values{
			api.ExecTool:     {"server": short, "tool": "t", "jq": short, "args": string(api.Marshal(map[string]string{"a": text}))},
			api.Exec:         {"tool": "t", "arg.a": text},
			api.CloseSession: {"name": short},
		} {
			line, err := c.Curl(op, values, "--noproxy", "'*'")
			if err != nil || strings.Contains(line, "\n") {
				t.Fatalf("got %q, %v", line, err)
			}
			shell := exec.Command(testenv.Program(t, "sh"))
			shell.Stdin = strings.NewReader(line)
			out, err := shell.Output()
			if err != nil || mirrored(t, out) != mirrored(t, c.Do(t.Context(), op, values, nil).Body) {
				t.Errorf("%.300s sent %.300s (%v)", line, out, err)
			}
		}
	}
}

func TestASchemaOffersEveryParameterThatIsNotForRESTAlone(t *testing.T) {
	for _, op := range api.Operations {
		schema := decode[struct {
			Properties map[string]map[string]any `json:"properties"`
			Required   []string                  `json:"required"`
		}](t, client.Schema(op))
		var required []string
		for _, p := range op.Params {
			property, offered := schema.Properties[p.Name]
			if offered == p.RESTOnly || offered && property["type"] == "" || property["type"] == "array" && property["items"] == nil {
				t.Errorf("%s has %s as %v", op.ID, p.Name, property)
			}
			if p.Required {
				required = append(required, p.Name)
			}
		}
		if !reflect.DeepEqual(schema.Required, required) {
			t.Errorf("%s requires %v, want %v", op.ID, schema.Required, required)
		}
	}
}
