// Package client turns an operation and its values into an HTTP request, a curl
// line or an input schema. The CLI and MCP mode reach the gateway through it, so
// that they give the same envelopes as REST.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"mcpgw/api"
	"mcpgw/api/text"
)

// Client calls one gateway. It follows no redirect and sends no call twice.
type Client struct {
	Base      string            // the gateway's URL; may be empty if Transport ignores the host
	Key       string            // empty sends none
	Transport http.RoundTripper // nil is http.DefaultTransport; an *api.Error from it becomes the answer
	Door      api.Door          // the gateway words its advice for this door

	// Direct, if set, takes the place of HTTP for operations, in a gateway that calls itself.
	Direct func(ctx context.Context, door api.Door, op *api.Operation, values api.Values, progress func(api.Progress)) Answer
}

// Answer is an envelope or a text, and the exit status that goes with it.
type Answer struct {
	Body []byte          // the envelope
	Text *api.TextAnswer // or else the answer in text format
	Exit int             // 0 on success
}

// Failure returns the envelope that reports err.
func Failure(err error) Answer {
	e := api.AsError(err)
	return Answer{Body: api.Reply{}.Envelope(e, time.Now()), Exit: e.ExitCode}
}

// Size returns the bytes of the envelope, or of the text and its media.
func (a Answer) Size() int {
	size := len(a.Body)
	if a.Text != nil {
		size += len(a.Text.Quoted)
		for _, part := range a.Text.Parts {
			if size += len(part.Text); part.Media != nil {
				size += len(part.Media.Data)
			}
		}
	}
	return size
}

// Envelope decodes the answer, or returns an empty envelope if it is a text.
func (a Answer) Envelope() api.Envelope { return api.Decode[api.Envelope](a.Body) }

// Question returns the question in the answer, as [api.QuestionOf] does.
func (a Answer) Question() *api.Question {
	switch {
	case a.Exit != api.InputRequired.Exit():
		return nil
	case a.Text != nil:
		return a.Text.Question
	}
	envelope := a.Envelope()
	return api.QuestionOf(&api.Reply{Data: envelope.Data, Notes: envelope.Metadata.Notes}, envelope.Error)
}

// AsText returns a failure in text format, even if it was asked for as an envelope or
// never reached a gateway. The operation may be nil. Any other answer is returned as it is.
func (a Answer) AsText(door *api.Door, op *api.Operation) Answer {
	var envelope api.Envelope
	if a.Exit == 0 || a.Text != nil || json.Unmarshal(a.Body, &envelope, api.Lenient) != nil {
		return a
	}
	if op != nil && envelope.Error.Suggestion == op.Help() {
		envelope.Error.Suggestion = door.Help(op)
	}
	return Answer{Text: new(text.RenderFailure(door, op, &envelope)), Exit: a.Exit}
}

// Format returns the format in which a request with these values is answered.
func (c *Client) Format(values api.Values) api.Format {
	if named := values["format"]; slices.Contains(api.Formats, named) {
		return api.Format(named)
	}
	return c.Door.Default
}

// Do runs an operation. Whatever goes wrong, there is an answer. If progress is
// not nil, it is called with each report until Do returns.
func (c *Client) Do(ctx context.Context, op *api.Operation, values api.Values, progress func(api.Progress)) Answer {
	answer := c.do(ctx, op, values, progress)
	if c.Format(values) == api.FormatText {
		return answer.AsText(&c.Door, op)
	}
	return answer
}

func (c *Client) do(ctx context.Context, op *api.Operation, values api.Values, progress func(api.Progress)) Answer {
	if err := checkValues(op, values); err != nil {
		return Failure(err)
	}
	if c.Direct != nil {
		return c.Direct(ctx, c.Door, op, values, progress)
	}
	accept := "application/json"
	if progress != nil {
		accept = api.EventStream + ", " + accept
	}
	resp, err := c.send(ctx, op.Method, op.Target(values), op.Body(values), accept, sessionHeader(values))
	held := values["question"] != "" // the request goes on with a call that was sent
	if err != nil {
		return c.transportFailure(ctx, err, held || !op.ReadOnly && !provesUnsent(err))
	}
	defer resp.Body.Close()
	answer, err := readAnswer(resp, progress)
	if err != nil {
		return c.transportFailure(ctx, err, held || !op.ReadOnly)
	}
	return answer
}

// Get fetches a document that is served outside the envelope, such as a spec.
// The answer's body is that document if Exit is 0, and else an envelope.
func (c *Client) Get(ctx context.Context, target string) Answer {
	resp, err := c.send(ctx, http.MethodGet, target, "", "*/*", "")
	if err != nil {
		return c.transportFailure(ctx, err, false)
	}
	defer resp.Body.Close()
	var answer Answer
	if resp.StatusCode == http.StatusOK {
		answer.Body, err = readAll(resp)
	} else {
		answer, err = readAnswer(resp, nil)
	}
	if err != nil {
		return c.transportFailure(ctx, err, false)
	}
	return answer
}

func (c *Client) base() string {
	if c.Base == "" {
		return "http://localhost"
	}
	return strings.TrimRight(c.Base, "/")
}

func (c *Client) send(ctx context.Context, method, target, body, accept, session string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.base()+target, strings.NewReader(body))
	if err != nil {
		return nil, api.Errorf(api.ValidationError, "The gateway's URL is malformed: %v", errors.Unwrap(err))
	}
	req.Header.Set("Accept", accept)
	if body != "" {
		req.Header.Set("Content-Type", "application/json")
	}
	if session != "" {
		req.Header.Set(api.SessionHeader, session)
	}
	if c.Door.IsClient() {
		req.Header.Set(api.DoorHeader, c.Door.Header())
	}
	if c.Key != "" {
		req.Header.Set("Authorization", "Bearer "+c.Key)
	}
	if c.Transport == nil {
		return http.DefaultTransport.RoundTrip(req)
	}
	return c.Transport.RoundTrip(req)
}

// sessionHeader returns the session to repeat in a header, for a load balancer that reads no
// body. It leaves out a name that a header might not carry unchanged.
func sessionHeader(values api.Values) string {
	if session := values["session"]; len(session) <= 200 && session == url.QueryEscape(session) {
		return session
	}
	return ""
}

// checkValues refuses the few bad values that a request cannot carry to the gateway.
func checkValues(op *api.Operation, values api.Values) error {
	var violations []api.Violation
	for _, p := range op.Params {
		if p.In == api.InPath && values[p.Name] == "" {
			violations = append(violations, api.Violation{Path: p.Name, Message: "is required"})
		}
	}
	missing := len(violations)
	for name, value := range values {
		if p := op.Param(name); (p == nil || p.In != api.InBody) && !utf8.ValidString(value) {
			violations = append(violations, api.Violation{Path: name, Message: "is not UTF-8 text"})
		}
	}
	slices.SortFunc(violations[missing:], func(a, b api.Violation) int { return strings.Compare(a.Path, b.Path) })
	if violations != nil {
		return api.Invalid(api.ValidationError, violations...).Suggest(op.Help())
	}
	return nil
}

// provesUnsent reports whether err proves that the request never left.
func provesUnsent(err error) bool {
	if e, ok := errors.AsType[*net.OpError](err); ok && (e.Op == "dial" || e.Op == "proxyconnect") {
		return true
	}
	return errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError))
}

// transportFailure returns the answer for a request that ended without an envelope.
func (c *Client) transportFailure(ctx context.Context, err error, mayHaveRun bool) Answer {
	if e, ok := errors.AsType[*api.Error](err); ok {
		return Failure(e)
	}
	var e *api.Error
	switch {
	case ctx.Err() != nil:
		e = api.Errorf(api.OperationCancelled, "Cancelled before the gateway answered")
	case mayHaveRun:
		e = api.Errorf(api.OutcomeUnknown, "The gateway was lost after the request was sent: %v", err).
			Suggest("Check whether the call took effect before you repeat it. A call with a callId is safe to repeat.")
	default:
		e = api.Errorf(api.GatewayUnreachable, "Cannot reach the gateway: %v", err)
		if c.Base != "" {
			e.Suggestion = "Check the gateway's URL, or start one: mcpgw serve"
		}
	}
	e.Sent = mayHaveRun
	return Failure(e)
}

func readAnswer(resp *http.Response, progress func(api.Progress)) (Answer, error) {
	var body []byte
	var err error
	if progress != nil && strings.HasPrefix(resp.Header.Get("Content-Type"), api.EventStream) {
		body, err = readEvents(resp.Body, progress)
	} else {
		body, err = readAll(resp)
	}
	if err != nil {
		return Answer{}, err
	}
	// A success may be huge, so it is recognized by its first and last bytes, and not parsed.
	if bytes.HasPrefix(body, []byte(`{"success":true,`)) && bytes.HasSuffix(body, []byte("\"}}\n")) {
		return Answer{Body: body}, nil
	}
	if bytes.HasPrefix(body, []byte(`{"exit":`)) {
		answer := new(api.TextAnswer)
		err := json.Unmarshal(body, answer, api.Lenient)
		return Answer{Text: answer, Exit: answer.Exit}, err
	}
	var envelope struct {
		Success bool       `json:"success"`
		Error   *api.Error `json:"error"`
	}
	switch err := json.Unmarshal(body, &envelope, api.Lenient); {
	case err == nil && envelope.Success:
		return Answer{Body: body}, nil
	case err == nil && envelope.Error != nil && envelope.Error.ExitCode > 0:
		return Answer{Body: body, Exit: envelope.Error.ExitCode}, nil
	}
	return Answer{}, fmt.Errorf("its address answered %s with something other than an envelope", resp.Status)
}

func readAll(resp *http.Response) ([]byte, error) {
	const maxPrealloc = 256 << 20 // the most that a header alone makes us allocate
	if resp.ContentLength < 0 || resp.ContentLength > maxPrealloc {
		return io.ReadAll(resp.Body)
	}
	body := make([]byte, resp.ContentLength)
	_, err := io.ReadFull(resp.Body, body)
	return body, err
}
