package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// SessionHeader names a session where an ingress can route on it.
const SessionHeader = "Mcpgw-Session"

// EventStream is the media type of server-sent events.
const EventStream = "text/event-stream"

// DefaultMaxTokens is the size of a page in text, and of one that is asked for with no size.
const DefaultMaxTokens = 5000

// The parameters that operations are made of.
var (
	server = bound(Param{Name: "server", Example: "demo",
		Doc: "The server's name in the config."},
		parseText, func(in *Input) *string { return &in.Server })
	tool = bound(Param{Name: "tool", Required: true, Example: "echo",
		Doc: "The tool's name."},
		parseText, func(in *Input) *string { return &in.Tool })
	tools = bound(Param{Name: "tool", In: InPath, Required: true, Example: "echo", Hint: "name, or a,b",
		Doc: "The tool's name, or several with commas between them, which gives an array."},
		parseText, func(in *Input) *string { return &in.Tool })
	prompt = bound(Param{Name: "prompt", In: InPath, Required: true, Example: "greet",
		Doc: "The prompt's name."},
		parseText, func(in *Input) *string { return &in.Prompt })
	uri = bound(Param{Name: "uri", Required: true, Example: "demo://readme",
		Doc: "The resource's URI."},
		parseText, func(in *Input) *string { return &in.URI })
	query = bound(Param{Name: "q", Example: "add two numbers",
		Doc: "What you want to do, in your own words."},
		parseBounded, func(in *Input) *string { return &in.Query })
	level = bound(Param{Name: "level", Enum: []string{string(Names), string(Brief), string(Full)},
		Doc: "Names alone (the default), one sentence each, or whole definitions."},
		parseText, func(in *Input) *Level { return &in.Level })
	limit = bound(Param{Name: "limit", Kind: Integer,
		Doc: "The most matches to return."},
		parseCount, func(in *Input) *int { return &in.Limit })
	includeDisabled = bound(Param{Name: "includeDisabled", Kind: Boolean,
		Doc: "List disabled servers too."},
		parseBool, func(in *Input) *bool { return &in.IncludeDisabled })
	refresh = bound(Param{Name: "refresh", Kind: Boolean,
		Doc: "Ask the server again, starting it if need be."},
		parseBool, func(in *Input) *bool { return &in.Refresh })
	format = bound(Param{Name: "format", Enum: Formats,
		Doc: "json gives the envelope. text gives the content alone, for a model to read, and pages a result over 5000 tokens."},
		parseText, func(in *Input) *Format { return &in.Format })
	detailed = bound(Param{Name: "detailed", Kind: Boolean,
		Doc: "Add one sentence about each tool."},
		parseBool, func(in *Input) *bool { return &in.Detailed })

	args = Param{Name: "args", Kind: Object, Example: `{"message":"hello"}`,
		Doc: "The arguments, as a JSON object. For a tool, a name that its schema does not declare is refused, and a string such as \"5\" is converted where the schema wants another type. All else reaches the server unchanged.",
		raw: func(in *Input) *jsontext.Value { return &in.Args }}
	validate = bound(Param{Name: "validate", Kind: Boolean,
		Doc: "False sends the arguments unchanged, and leaves their check to the server."},
		parseNegated, func(in *Input) *bool { return &in.SkipCheck })
	steps = Param{Name: "operations", Kind: Steps, In: InField, Required: true,
		Example: `[{"tool":"add","args":{"a":1,"b":2},"outputVar":"sum"},{"tool":"echo","argsFrom":{"message":".sum.content[0].text"}}]`,
		Hint:    "argsFrom maps an argument to jq over earlier results, keyed by outputVar",
		Doc:     "The steps, in order.",
		raw:     func(in *Input) *jsontext.Value { return &in.Steps }}
	transactional = bound(Param{Name: "transactional", Kind: Boolean, In: InField, Hint: "check all first, stop at a failure",
		Doc: "Check every step before running any, and stop at the first failure. Nothing is rolled back."},
		parseBool, func(in *Input) *bool { return &in.Transactional })

	timeout = bound(Param{Name: "timeout", Kind: Duration, Hint: "e.g. 90s",
		Doc: `How long the server may stay silent, as "90s" or milliseconds. Progress restarts the clock, up to 30 minutes in all.`},
		parseDuration, func(in *Input) *time.Duration { return &in.Timeout })
	wait = bound(Param{Name: "wait", Kind: Duration, Hint: "e.g. 20s, then poll",
		Doc: "How long to wait. A call still running then answers 202, and says how to poll it."},
		parseWait, func(in *Input) **time.Duration { return &in.Wait })
	jq = bound(Param{Name: "jq", Hint: "filter the result",
		Doc: "A jq expression over the result, whose output takes its place. In text it sees the structured data, or the text as JSON, or else the text as a string."},
		parseText, func(in *Input) *string { return &in.JQ })
	maxTokens = bound(Param{Name: "maxTokens", Kind: Integer,
		Doc: "A larger result is stored and comes in pages of this size."},
		parseCount, func(in *Input) *int { return &in.MaxTokens })
	keepMedia = bound(Param{Name: "keepMedia", Kind: Boolean, RESTOnly: true,
		Doc: "Do not count images and audio against maxTokens, for a caller that shows them as such."},
		parseBool, func(in *Input) *bool { return &in.KeepMedia })
	callID = bound(Param{Name: "callId", Header: "Idempotency-Key", Hint: "an id never runs twice",
		Doc: "An id of your choice. Repeating it gives the first call's answer, and never runs the tool again."},
		parseName, func(in *Input) *string { return &in.CallID })
	session = bound(Param{Name: "session", Header: SessionHeader,
		Doc: "A named session that you opened."},
		parseName, func(in *Input) *string { return &in.Session })

	id = bound(Param{Name: "id", In: InPath, Required: true, Example: "my-call",
		Doc: "The call's id, as an earlier answer gave it."},
		parseName, func(in *Input) *string { return &in.CallID })
	page = bound(Param{Name: "page", Kind: Integer,
		Doc: "The page to read, counted from 1. Alone, it keeps the maxTokens and jq that the result was last paged with."},
		parseCount, func(in *Input) *int { return &in.Page })
	poll = Param{Name: "poll", RESTOnly: true, set: func(*Input, string) error { return nil },
		Doc: "Ignored. It makes each poll a new URL, for clients that cache."}
	action = bound(Param{Name: "action", In: InField, Required: true, Enum: []string{"accept", "decline", "cancel"}, Example: "accept",
		Doc: "Whether you answer, refuse or dismiss the question."},
		parseText, func(in *Input) *string { return &in.Action })
	content = Param{Name: "content", Kind: Object, In: InField, Example: `{"confirm":true}`,
		Doc: "The answer, in the shape of the question's requestedSchema.",
		raw: func(in *Input) *jsontext.Value { return &in.Content }}
	question = bound(Param{Name: "question", In: InField, RESTOnly: true,
		Doc: "The id of the question that this answers; any other is a CALL_CONFLICT. With it the reply is a poll, at once."},
		parseName, func(in *Input) *string { return &in.Question })
	afterQuestion = bound(Param{Name: "question", RESTOnly: true,
		Doc: "The id of a question. Wait until it is no longer open, and then answer as the call would have."},
		parseName, func(in *Input) *string { return &in.Question })
	unanswered = bound(Param{Name: "unanswered", In: InField, RESTOnly: true,
		Doc: "Why the user gave no answer. The action is then ignored: the call stays held, with this as its questionError."},
		parseBounded, func(in *Input) *string { return &in.Unanswered })

	seen = bound(Param{Name: "seen",
		Doc: "The id of the changes that you have seen. If they are others by now, nothing is approved."},
		parseName, func(in *Input) *string { return &in.Seen })

	name = bound(Param{Name: "name", In: InPath, Required: true, Example: "mine",
		Doc: "A name of your choice."},
		parseName, func(in *Input) *string { return &in.Session })
	token = bound(Param{Name: "token", In: InPath, Required: true, Example: "TOKEN",
		Doc: "The link's token."},
		parseText, func(in *Input) *string { return &in.Token })
	servers = bound(Param{Name: "servers", Kind: Strings, In: InField, Example: `["demo"]`,
		Doc: "The servers that the link reaches. The default is all that its key does."},
		parseStrings, func(in *Input) *[]string { return &in.Servers })
	allow = bound(Param{Name: "allow", Kind: Strings, In: InField, Example: `["counter"]`,
		Doc: "Globs for the tools that the link may run although they are not read-only."},
		parseStrings, func(in *Input) *[]string { return &in.Allow })
	ttl = bound(Param{Name: "ttl", Kind: Duration, In: InField, Example: "1h",
		Doc: "How long the link lasts. The default is 24h."},
		parseDuration, func(in *Input) *time.Duration { return &in.TTL })
)
