package upstreamtest

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func builtIn() []string {
	const anything, readOnly = `"inputSchema":{"type":"object"}`, `,"annotations":{"readOnlyHint":true}`
	tool := func(name, description, rest string) string {
		return `{"name":"` + name + `","description":"` + description + `",` + rest + `}`
	}
	return []string{
		tool("echo", "Return the arguments. They come back byte for byte.", anything+readOnly),
		tool("add", "Add two numbers.", `"inputSchema":{"type":"object","properties":{"a":{"type":"number"},"b":{"type":"number"}},"required":["a","b"]}`+readOnly),
		tool("raw", "Return the given result.", anything),
		tool("fail", "Report a failure.", anything),
		tool("error", "Return the given protocol error.", anything),
		tool("wire", "Write the given bytes as a reply.", anything),
		tool("count", "Count the calls of this session.", anything),
		tool("crash", "Exit without a reply.", anything),
		tool("sleep", "Wait and report progress.", anything+readOnly),
		tool("hold", "Wait to be released.", anything),
		tool("bytes", "Return many letters.", anything+readOnly),
		tool("ask", "Ask the user a question.", anything),
		tool("request", "Send the client a request.", anything),
		tool("change", "Add a tool to the list.", anything),
		tool("set", "Keep a value.", anything),
		tool("get", "Return the kept value.", anything),
		tool("inspect", "Describe the request and the process.", anything+readOnly),
		tool("log", "Write to standard error.", anything),
		tool("deafen", "Stop reading requests.", anything),
	}
}

// arguments are those of all the tools.
type arguments struct {
	A, B                               float64
	MS, Steps, N, Times                int
	IDLast                             bool
	Text, Message, Method, Name, Value string
	Base64                             []byte
	Result, Error                      jsontext.Value
}

func (r *request) args() (a arguments) {
	_ = json.Unmarshal(r.Params.Arguments, &a, lenient, json.MatchCaseInsensitiveNames(true))
	return a
}

// Inspection is the text of the inspect tool's answer.
type Inspection struct {
	Params  jsontext.Value `json:"params"`
	Headers http.Header    `json:"headers"`
	PID     int            `json:"pid"`
	Dir     string         `json:"dir"`
	Env     []string       `json:"env"`
}

func (r *request) echo() {
	args := cmp.Or(string(r.Params.Arguments), "null")
	r.reply(`{"content":[` + block(args) + `],"structuredContent":` + args + `}`)
}

func (s *session) call(r *request) {
	if r.Params.Name == "echo" {
		r.echo()
		return
	}
	switch a := r.args(); r.Params.Name {
	case "add":
		r.say(fmt.Sprint(a.A + a.B))
	case "raw":
		r.reply(string(a.Result))
	case "fail":
		r.reply(`{"content":[` + block("it failed") + `,` + block("twice") + `],"isError":true}`)
	case "error":
		r.failWith(cmp.Or(string(a.Error), `{"code":-32603,"message":"it broke"}`))
	case "wire":
		r.finish(strings.ReplaceAll(a.Text+string(a.Base64), "$ID", string(r.ID)))
	case "count", "set", "get":
		r.say(s.remember(r.Params.Name, a.Value))
	case "crash":
		s.crash()
	case "sleep":
		s.sleep(r, time.Duration(a.MS)*time.Millisecond, a.Steps)
	case "hold":
		r.progress(0, 1)
		if _, ok := await(s, r, s.released()); ok {
			r.say("released")
		}
	case "bytes":
		result := `{"content":[{"type":"text","text":"` + strings.Repeat("x", a.N) + `"}]}`
		if a.IDLast {
			r.finish(`{"result":` + result + `,"jsonrpc":"2.0","id":` + string(r.ID) + `}`)
		} else {
			r.reply(result)
		}
	case "ask":
		s.question(r, cmp.Or(a.Message, "Go on?"), max(1, a.Times))
	case "request":
		if reply, ok := s.ask(r, a.Method, "{}"); ok {
			r.say(reply)
		}
	case "change":
		s.change(r, cmp.Or(a.Name, "added"))
	case "inspect":
		seen := Inspection{}
		_ = json.Unmarshal(r.text, &seen, lenient)
		seen.Headers, seen.PID, seen.Env = r.header, os.Getpid(), os.Environ()
		seen.Dir, _ = os.Getwd()
		r.say(marshal(seen))
	case "log":
		_, _ = os.Stderr.WriteString(strings.Repeat(a.Text, max(1, a.Times)))
		r.say("logged")
	case "deafen":
		r.say("deaf")
	default:
		if slices.ContainsFunc(s.tools(), func(definition string) bool { return nameOf(definition) == r.Params.Name }) {
			r.echo()
		} else {
			r.fail(-32602, "Unknown tool: "+r.Params.Name)
		}
	}
}

func nameOf(definition string) string {
	var tool struct {
		Name string `json:"name"`
	}
	_ = json.Unmarshal([]byte(definition), &tool, lenient)
	return tool.Name
}

func (s *session) remember(tool, value string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch tool {
	case "count":
		s.count++
		return strconv.Itoa(s.count)
	case "set":
		s.value = value
	}
	return s.value
}

func (r *request) progress(step, steps int) {
	if token := r.Params.Meta.Token; token != nil {
		r.send(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":%d,"total":%d,"message":"step %[2]d"}}`, token, step, steps))
	}
}

func (s *session) sleep(r *request, d time.Duration, steps int) {
	for step := range max(1, steps) {
		if _, ok := await(s, r, time.After(d/time.Duration(max(1, steps)))); !ok {
			return
		}
		if steps > 0 {
			r.progress(step+1, steps)
		}
	}
	r.say("slept")
}

func (s *session) change(r *request, name string) {
	s.mu.Lock()
	s.added = append(s.added, `{"name":`+marshal(name)+`,"inputSchema":{"type":"object"}}`)
	push := s.push
	s.mu.Unlock()
	if !s.modern() {
		push = r.send
	}
	if push != nil {
		push(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
	}
	r.say("changed")
}

// question asks in the manner of the server's era. A 2026 server keeps the
// answers so far in requestState.
func (s *session) question(r *request, message string, times int) {
	params := `{"message":` + marshal(message) + `,"requestedSchema":{"type":"object","properties":{"confirm":{"type":"boolean"}}}}`
	var answers []jsontext.Value
	_ = json.Unmarshal([]byte(r.Params.State), &answers)
	if answer := r.Params.Responses["q"]; answer != nil {
		answers = append(answers, answer)
	}
	for len(answers) < times {
		if s.modern() {
			r.reply(`{"resultType":"input_required","inputRequests":{"q":{"method":"elicitation/create","params":` + params +
				`}},"requestState":` + marshal(marshal(answers)) + `}`)
			return
		}
		text, ok := s.ask(r, "elicitation/create", params)
		if !ok {
			return
		}
		var reply struct {
			Result jsontext.Value `json:"result"`
		}
		_ = json.Unmarshal([]byte(text), &reply, lenient)
		answers = append(answers, reply.Result)
	}
	r.say(marshal(answers))
}
