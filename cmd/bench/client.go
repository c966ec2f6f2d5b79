package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"mcpgw/api"
	"mcpgw/cmd/bench/internal/mock"
)

// A client is one caller of a soak.
type client struct {
	*conn
	*ledger
	dice  *rand.Rand
	id    int
	calls int
	ids   int // how many call ids it has used

	// These describe the call that it is making.
	server, nonce string
	harmed        bool // so it may fail
	crowded       bool // so its server may find no room to start
}

func newClient(c *conn, book *ledger, id int, seed uint64) *client {
	return &client{conn: c, ledger: book, id: id, dice: rand.New(rand.NewPCG(seed, uint64(id)))}
}

// A scenario is a kind of call.
type scenario struct {
	name   string
	weight int // in percent
	stored bool
	play   func(*client)
}

var scenarios = [...]scenario{
	{"plain", 58, false, (*client).plain},
	{"write", 12, false, (*client).write},
	{"text", 8, false, (*client).text},
	{"wait", 3, false, (*client).wait},
	{"script", 2, false, (*client).script},
	{"batch", 5, false, (*client).batch},
	{"discover", 3, false, (*client).discover},
	{"hangup", 2, false, (*client).abandon},
	{"callid", 2, true, (*client).repeat},
	{"resume", 1, true, (*client).resume},
	{"waitgone", 1, true, (*client).abandonWait},
	{"poll", 2, true, (*client).poll},
	{"paged", 1, true, (*client).paged},
}

// step makes a random call, when this share of the soak has passed. Stored calls
// are rationed, so that they go on to its end.
func (c *client) step(progress float64) {
	roll, chosen := c.dice.IntN(100), 0
	for ; roll >= scenarios[chosen].weight; chosen++ {
		roll -= scenarios[chosen].weight
	}
	if scenarios[chosen].stored && float64(c.stored.Load()) >= progress*mostStored {
		chosen = 0
	}
	server := soakServers()[c.dice.IntN(len(soakServers()))]
	harmed := server != calm
	if c.id < roamers && c.dice.IntN(100) == 0 {
		server, harmed = rareServers()[c.dice.IntN(len(rareServers()))], false
	}
	c.crowded = !slices.Contains([]string{calm, overHTTP, overSSE}, server)
	c.play(scenarios[chosen], server, harmed)
}

// rehearse makes every kind of call, and none may fail.
func (c *client) rehearse(server string) {
	for _, s := range scenarios {
		c.play(s, server, false)
	}
}

func (c *client) play(s scenario, server string, harmed bool) {
	if c.calls++; s.stored {
		c.stored.Add(1)
	}
	c.server, c.harmed, c.nonce = server, harmed, fmt.Sprint(s.name, "-", server, "-", c.id, "-", c.calls)
	s.play(c)
}

// request returns a call that carries the nonce. One in four gives up on a stalled server.
func (c *client) request(tool string, delayMs int) api.Values {
	values := api.Values{"server": c.server, "tool": tool, "args": fmt.Sprintf(`{"message":%q,"delayMs":%d}`, c.nonce, delayMs)}
	if c.harmed && c.dice.IntN(4) == 0 {
		values["timeout"] = "50ms"
	}
	return values
}

// callID returns an id that is new to the client's key. The other keys use the same ids for other calls.
func (c *client) callID() string {
	c.ids++
	return fmt.Sprint("id-", c.id/soakKeys, "-", c.ids)
}

// ask returns the envelope of a request, or nil.
func (c *client) ask(op *api.Operation, values api.Values) *api.Envelope {
	return c.askAt(op.Method, op.Target(values), requestBody(op, values))
}

func (c *client) askAt(method, target string, request []byte) *api.Envelope {
	e := new(api.Envelope)
	_, body, err := c.do(method, target, request)
	if err == nil && (json.Unmarshal(body, e) != nil || e.Success == (e.Error != nil)) {
		err = fmt.Errorf("not an envelope: %.400s", body)
	}
	if c.blame(unanswered, err); err != nil {
		return nil
	}
	return e
}

func (c *client) blame(fault string, err error) {
	if err != nil {
		c.require(fault, fmt.Errorf("%s: %w", c.nonce, err))
	}
}

// failed notes an error, and returns what it says of the call.
func (c *client) failed(e *api.Error) fate {
	explained := []api.Code{api.ServerTimeout, api.ServerConnectionFailed, api.OutcomeUnknown, api.SessionLost}
	// A restarted server refuses the old session. If it is killed again before the
	// gateway has confirmed that, nothing shows that the call did not run.
	unconfirmed := e.Code == api.ServerError && e.Sent && strings.Contains(e.Message, "404")
	byHarm := c.harmed && (unconfirmed || slices.Contains(explained, e.Code))
	if noRoom := c.crowded && e.Code == api.ServerBusy && !e.Sent; !byHarm && !noRoom {
		c.blame(wrongError, errors.New(string(api.Marshal(e))))
	}
	if e.Sent {
		c.tally(string(e.Code) + ", sent")
		return unknown
	}
	c.tally(string(e.Code) + ", unsent")
	return unsent
}

// judge checks the answer to a call that returns its nonce.
func (c *client) judge(e *api.Envelope) fate {
	switch {
	case e == nil:
		return unknown
	case !e.Success:
		return c.failed(e.Error)
	}
	c.tally(succeeded)
	c.blame(wrongReply, expectText(e.Data, c.nonce, nil))
	return done
}

func (c *client) plain() { c.judge(c.ask(api.ExecTool, c.request("echo", 0))) }

// write sometimes takes a while, so that replies overtake each other and kills find calls running.
func (c *client) write() {
	c.wrote(c.nonce, c.judge(c.ask(api.ExecTool, c.request("write", c.dice.IntN(3)))))
}

// text makes a write in the text format, in which a failure says in words whether it may have run.
func (c *client) text() {
	values := with(c.request("write", 0), "format", "text")
	status, body, err := c.do(api.ExecTool.Method, api.ExecTool.Target(values), requestBody(api.ExecTool, values))
	if c.blame(unanswered, err); err != nil {
		return
	}
	if status != http.StatusOK {
		code, message, _ := strings.Cut(string(body), ": ")
		c.wrote(c.nonce, c.failed(&api.Error{Code: api.Code(code), Message: message, Sent: !strings.Contains(message, "\nNothing ran.")}))
		return
	}
	if content, _, _ := strings.Cut(string(body), "\n[mcpgw: "); strings.TrimSuffix(content, "\n") != c.nonce {
		c.blame(wrongReply, fmt.Errorf("the text is %.400q", body))
	}
	c.tally(succeeded)
	c.wrote(c.nonce, done)
}

// threeWrites is a script that writes side by side, and returns an envelope for each write.
const threeWrites = `return Promise.all([0, 1, 2].map(i => call(args.server, "write", {message: args.nonce + "-" + i, delayMs: i}).then(
	({content}) => ({success: true, data: {content}}),
	({code, sent, message}) => ({success: false, error: {code, sent, message}}))))`

// script runs threeWrites. One caller in twenty hangs up on it.
func (c *client) script() {
	c.scripts.Add(1)
	values := api.Values{"script": threeWrites, "args": fmt.Sprintf(`{"server":%q,"nonce":%q}`, c.server, c.nonce)}
	if c.dice.IntN(20) == 0 {
		c.leave(api.Run, values)
		return
	}
	e := c.ask(api.Run, values)
	if e == nil {
		return
	}
	var writes []api.Envelope
	if !e.Success || json.Unmarshal(api.Member(e.Data, "value"), &writes) != nil || len(writes) != 3 {
		c.blame(wrongReply, fmt.Errorf("not this script's value: %.600s", c.body.Bytes()))
		return
	}
	nonce := c.nonce
	for i := range writes {
		c.nonce = fmt.Sprint(nonce, "-", i)
		c.wrote(c.nonce, c.judge(&writes[i]))
	}
}

// repeat sends a write twice under one id. Unless the first was unsent, the answers must agree.
func (c *client) repeat() {
	values := with(c.request("write", 0), "callId", c.callID())
	first := c.judge(c.ask(api.ExecTool, values))
	second := c.judge(c.ask(api.ExecTool, values))
	if first != unsent && second != first {
		c.blame(wrongReply, errors.New("the same callId got another answer"))
	}
	c.wrote(c.nonce, second)
}

// leave sends a request that writes, and hangs up at about the time that it runs.
func (c *client) leave(op *api.Operation, values api.Values) {
	c.blame(unanswered, c.send(op.Method, op.Target(values), requestBody(op, values)))
	time.Sleep(time.Duration(c.dice.IntN(3000)) * time.Microsecond)
	c.close()
	c.tally(hungUp)
	c.wrote(c.nonce, unknown)
}

func (c *client) abandon() { c.leave(api.ExecTool, c.request("write", 2)) }

// abandonWait leaves a call that goes on without its caller, and is stored for that reason.
func (c *client) abandonWait() { c.leave(api.ExecTool, with(c.request("write", 2), "wait", "10s")) }

// resume comes back for a write. A refusal proves nothing, since the first request may be behind it.
func (c *client) resume() {
	values := with(c.request("write", 2), "callId", c.callID())
	if c.leave(api.ExecTool, values); c.judge(c.ask(api.ExecTool, values)) == done {
		c.wrote(c.nonce, done)
	}
}

// wait makes a write that ends within its wait, and so need not be stored.
func (c *client) wait() { c.follow(with(c.request("write", 0), "wait", "10s")) }

func (c *client) poll() { c.follow(with(c.request("write", 10), "wait", "5ms")) }

// follow makes a write, and polls it to its end.
func (c *client) follow(values api.Values) {
	e := c.ask(api.ExecTool, values)
	for deadline := time.Now().Add(patience); e != nil && e.Success && e.Metadata.Next != ""; {
		next, err := url.Parse(e.Metadata.Next)
		if err != nil || time.Now().After(deadline) {
			c.blame(unanswered, fmt.Errorf("polling %s leads nowhere", e.Metadata.Next))
			return
		}
		e = c.askAt("GET", next.RequestURI(), nil)
	}
	c.wrote(c.nonce, c.judge(e))
}

func (c *client) paged() {
	const size = 2000
	e := c.ask(api.ExecTool, with(with(blob(c.nonce, size), "server", c.server), "maxTokens", "200"))
	if e == nil || !e.Success {
		c.judge(e)
		return
	}
	_, err := readPages(c.call, c.body.Bytes(), c.nonce+mock.Filler(size))
	c.tally(succeeded)
	c.blame(wrongReply, err)
}

func (c *client) batch() {
	steps, nonces := make([]api.Step, 3), make([]string, 3)
	for i := range steps {
		nonces[i] = fmt.Sprint(c.nonce, "-", i)
		steps[i] = api.Step{Tool: "write", Args: fmt.Appendf(nil, `{"message":%q}`, nonces[i])}
	}
	e := c.ask(api.Batch, api.Values{"server": c.server, "operations": string(api.Marshal(steps))})
	if e == nil {
		return
	}
	var report api.BatchReport
	if json.Unmarshal(e.Data, &report) != nil || len(report.Operations) != len(steps) || e.Success != (report.Summary.Succeeded == len(steps)) {
		c.blame(wrongReply, fmt.Errorf("not this batch's report: %.600s", c.body.Bytes()))
		return
	}
	for i, step := range report.Operations {
		if c.nonce = nonces[i]; step.Skipped {
			c.wrote(c.nonce, unsent)
		} else {
			c.wrote(c.nonce, c.judge(&api.Envelope{Success: step.Error == nil, Data: step.Result, Error: step.Error}))
		}
	}
}

// discover has no nonce, so it asks for one of several tools. The calm server always has them.
func (c *client) discover() {
	verb := []string{"create", "update", "delete"}[c.dice.IntN(3)]
	c.harmed, c.crowded = false, false
	e := c.ask(api.Discover, api.Values{"q": verb + " a sales ticket", "limit": "1"})
	if e == nil || !e.Success {
		c.judge(e)
		return
	}
	c.tally(succeeded)
	c.blame(wrongReply, expect(e.Data, `"tool":"`+verb+`_sales_ticket"`))
}
