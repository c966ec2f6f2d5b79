// Package api is the gateway's contract as data: the operations and their
// parameters, the shapes of their answers, the envelope and the error codes.
// Routes, specs, commands and MCP tools are all derived from it.
package api

import (
	"bytes"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Envelope is the shape of every answer.
type Envelope struct {
	Success  bool           `json:"success"`
	Data     jsontext.Value `json:"data,omitzero"`
	Metadata Metadata       `json:"metadata,omitzero"`
	Error    *Error         `json:"error,omitzero"`
}

// Metadata describes an answer.
type Metadata struct {
	Notes          `json:",embed"`
	Timestamp      string `json:"timestamp" doc:"When the answer was made, in UTC."`
	ExecutionTime  int64  `json:"executionTime" doc:"Whole milliseconds."`
	TokensEstimate int    `json:"tokensEstimate" doc:"The bytes of data over 4, rounded up."`
	ResultSize     string `json:"resultSize" enum:"small,medium,large" doc:"Under 500 tokens, under 2000, or more."`
}

// Notes is the part of the metadata that an operation fills in.
type Notes struct {
	Server        string                 `json:"server,omitzero"`
	Truncated     bool                   `json:"truncated,omitzero" doc:"Data is one page of a stored result."`
	Next          string                 `json:"next,omitzero" doc:"The URL of the next page or poll. A gateway with no TCP listener gives the command or tool call in its place."`
	CallID        string                 `json:"callId,omitzero" doc:"The id under which the call is stored."`
	CachedAt      string                 `json:"cachedAt,omitzero" doc:"When the saved catalog of a stopped server was fetched."`
	ConfigError   string                 `json:"configError,omitzero" doc:"Why the latest config edit was rejected, or a key cannot be read."`
	JQError       string                 `json:"jqError,omitzero" doc:"Why jq failed; data is then the whole result."`
	StoreError    string                 `json:"storeError,omitzero" doc:"Why the result could not be stored; data is then the whole result. In a list of calls, why the stored ones are missing."`
	QuestionError string                 `json:"questionError,omitzero" doc:"Why a question of the server got no answer from the caller."`
	Restarted     bool                   `json:"restarted,omitzero" doc:"This is the first answer of a session that replaced an earlier one, so what the server kept in memory is gone."`
	Unavailable   map[string]ServerState `json:"unavailable,omitempty" doc:"Servers left out of the answer, with their states."`
}

// Reply is what an operation returns. Beside an error it holds whatever there
// is to show, such as a tool's error result.
type Reply struct {
	Data    jsontext.Value
	Pending bool // the call is still running
	Notes

	// Only the text format has these.
	Result           *TextResult // in place of Data
	HaveInstructions []string    // the servers in the answer that have instructions for a model
}

// Data returns a reply that holds v.
func Data[T any](v T) Reply { return Reply{Data: Marshal(v)} }

// Frame returns the bytes that stand before and after r.Data in its envelope,
// so that a result reaches the caller without being copied or parsed again.
// The tail is appended to buf.
func (r *Reply) Frame(buf []byte, failure *Error, start time.Time) (head string, tail []byte) {
	head = `{"success":true`
	if failure != nil {
		head = `{"success":false`
	}
	if len(r.Data) > 0 {
		head = `{"success":true,"data":`
		if failure != nil {
			head = `{"success":false,"data":`
		}
	}
	if failure == nil || len(r.Data) > 0 || r.CallID != "" || r.ConfigError != "" || r.QuestionError != "" || r.Restarted {
		buf = r.appendMetadata(append(buf, `,"metadata":`...), start)
	}
	if failure != nil {
		buf = append(append(buf, `,"error":`...), Marshal(failure)...)
	}
	return head, append(buf, "}\n"...)
}

// Envelope returns the whole envelope of r, ending in a newline.
func (r Reply) Envelope(failure *Error, start time.Time) []byte {
	head, tail := r.Frame(nil, failure, start)
	return bytes.Join([][]byte{[]byte(head), r.Data, tail}, nil)
}

// appendMetadata writes a [Metadata] by hand, since every answer has one.
func (r *Reply) appendMetadata(buf []byte, start time.Time) []byte {
	buf = append(buf, '{')
	for _, note := range [...]struct{ name, text string }{
		{`"server":`, r.Server}, {`"next":`, r.Next}, {`"callId":`, r.CallID}, {`"cachedAt":`, r.CachedAt},
		{`"configError":`, r.ConfigError}, {`"jqError":`, r.JQError}, {`"storeError":`, r.StoreError}, {`"questionError":`, r.QuestionError},
	} {
		if note.text != "" {
			buf = AppendString(append(buf, note.name...), note.text)
			buf = append(buf, ',')
		}
	}
	if r.Truncated {
		buf = append(buf, `"truncated":true,`...)
	}
	if r.Restarted {
		buf = append(buf, `"restarted":true,`...)
	}
	if len(r.Unavailable) > 0 {
		buf = append(append(append(buf, `"unavailable":`...), Marshal(r.Unavailable)...), ',')
	}
	now, tokens, size := time.Now(), Tokens(len(r.Data)), "large"
	switch {
	case tokens < 500:
		size = "small"
	case tokens < 2000:
		size = "medium"
	}
	buf = now.UTC().AppendFormat(append(buf, `"timestamp":"`...), timeLayout)
	buf = strconv.AppendInt(append(buf, `","executionTime":`...), now.Sub(start).Milliseconds(), 10)
	buf = strconv.AppendInt(append(buf, `,"tokensEstimate":`...), int64(tokens), 10)
	return append(append(append(buf, `,"resultSize":"`...), size...), `"}`...)
}

// BytesPerToken is the ratio behind every token estimate and budget.
const BytesPerToken = 4

// Tokens estimates the tokens in n bytes.
func Tokens(n int) int { return (n + BytesPerToken - 1) / BytesPerToken }

const timeLayout = "2006-01-02T15:04:05.000Z"

// Timestamp formats t as every answer does.
func Timestamp(t time.Time) string { return t.UTC().Format(timeLayout) }

// Lenient holds the options for JSON that other programs wrote, which we pass
// on as it came.
var Lenient = json.JoinOptions(
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true),
	jsontext.PreserveRawStrings(true),
	json.Deterministic(true),
)

// Decode returns v as a T, or as much of it as fits. It is for JSON that the gateway
// wrote, and for values whose zero will do if they are missing or of the wrong type.
func Decode[T any](v jsontext.Value) (t T) {
	_ = json.Unmarshal(v, &t, Lenient)
	return t
}

// Marshal encodes one of our own types. It panics if that fails, which only a
// fault in the type can cause.
func Marshal[T any](v T) jsontext.Value {
	b, err := json.Marshal(v, Lenient)
	if err != nil {
		panic(err)
	}
	return b
}
