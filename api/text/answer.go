package text

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mcpgw/api"
)

// Render returns an operation's reply, and its failure if that is not nil, as
// text. The operation is nil if the request matched none.
func Render(door *api.Door, op *api.Operation, in *api.Input, reply *api.Reply, failure *api.Error) api.TextAnswer {
	var answer api.TextAnswer
	note := func(format string, args ...any) {
		answer.Notes = append(answer.Notes, "[mcpgw: "+oneLine(fmt.Sprintf(format, args...))+"]")
	}
	switch {
	case reply.Result != nil:
		answer.Parts, answer.Quoted = reply.Result.Parts, reply.Result.Quoted
	case reply.Data == nil:
	case reply.Pending:
		note("call %s is still running%s. Wait for it: %s (polling never runs it again)", reply.CallID, progress(reply), reply.Next)
	case failure != nil && failure.Code == api.InputRequired:
		answer.Parts = lines(eachLine(api.Decode[api.CallStatus](reply.Data).Requests, compact))
		answer.Question = api.QuestionOf(reply, failure)
	default:
		if answer.Parts = lines(dataLines(door, op, in, reply.Data)); answer.Parts == nil {
			note("there are none")
		}
	}
	if failure != nil {
		answer.Exit, answer.Parts = failure.ExitCode, failed(addressed(door, failure), answer.Parts, op)
	}

	if reply.ConfigError != "" {
		note("%s", reply.ConfigError)
	}
	if names := slices.Sorted(maps.Keys(reply.Unavailable)); names != nil {
		states := eachLine(names, func(name string) string { return name + " (" + string(reply.Unavailable[name]) + ")" })
		note("left out: %s. To wait for one, or see why: %s (or try again later)", strings.Join(states, ", "), door.Step(api.ListTools, api.Values{"server": names[0]}))
	}
	if names := reply.HaveInstructions; names != nil {
		note("instructions from %s: %s (read once)", strings.Join(names, ", "), door.Step(api.GetServer, api.Values{"server": names[0]}))
	}
	if reply.StoreError != "" && op == api.ListCalls {
		note("stored calls may be missing: %s", reply.StoreError)
	} else if reply.StoreError != "" {
		note("the result could not be stored, so it is given whole: %s", reply.StoreError)
	}
	if reply.Restarted {
		note("%s", RestartNote)
	}
	if reply.QuestionError != "" {
		note("%s", reply.QuestionError)
	}
	if reply.Result != nil {
		resultNotes(reply, door, note)
	}
	return answer
}

// RenderFailure is [Render] for a failure that is already in an envelope. That does not
// say what kind of call its data is from, so the shape of the data decides.
func RenderFailure(door *api.Door, op *api.Operation, envelope *api.Envelope) api.TextAnswer {
	reply := &api.Reply{Data: envelope.Data, Notes: envelope.Metadata.Notes}
	if reply.Data != nil && envelope.Error.Code != api.InputRequired {
		render := ToolResult // which shows data of any other shape as JSON
		if api.Member(reply.Data, "content") == nil && api.Member(reply.Data, "calls") != nil {
			render = Script
		}
		if reply.Result = (&api.TextResult{Parts: render(reply.Data).Parts}); reply.Result.Parts == nil {
			reply.Data, reply.Result = nil, nil
		}
	}
	return Render(door, op, nil, reply, envelope.Error)
}

func lines(list []string) []api.Part {
	if len(list) == 0 {
		return nil
	}
	return []api.Part{{Text: strings.Join(list, "\n")}}
}

func progress(reply *api.Reply) string {
	p := api.Decode[api.CallStatus](reply.Data).Progress
	if p == nil {
		return ""
	}
	done := fmt.Sprintf("%g", p.Progress)
	if p.Total > 0 {
		done += fmt.Sprintf(" of %g", p.Total)
	}
	return " (" + described(done, p.Message) + ")"
}

// resultNotes says what the reader does not see of a result, and how to get it.
func resultNotes(reply *api.Reply, door *api.Door, note func(string, ...any)) {
	r := reply.Result
	shape := "plain text"
	if r.Shape != "" {
		shape = "JSON " + r.Shape
	}
	switch {
	case r.Refilter != "":
		note("jq %s. The result is %s. Filter it again: %s (the tool does not run again)", reply.JQError, shape, r.Refilter)
	case reply.JQError != "":
		note("jq %s", reply.JQError)
	case r.Parts == nil && r.Quoted == nil:
		note("the text is empty")
	}
	if r.Page < r.Pages {
		note("page %d of %d. The result is %s. Next: %s (or filter it: %s in place of the page)", r.Page, r.Pages, shape, reply.Next, door.Option("jq", "EXPR"))
	}
}

// addressed marks a suggestion that takes a shell or the config file, if the reader has neither.
func addressed(door *api.Door, e *api.Error) *api.Error {
	forOperator := e.Code.NeedsSetUp() || e.Code == api.GatewayUnreachable
	if !forOperator || e.Suggestion == "" || door.Kind == api.DoorCLI || door.Kind == api.DoorLink {
		return e
	}
	return e.Clone().Suggest("Tell whoever runs the gateway: " + e.Suggestion)
}

// failed puts a failure around whatever else there is to show.
func failed(e *api.Error, content []api.Part, op *api.Operation) []api.Part {
	before, after := explain(e, content != nil, op)
	if content != nil {
		before += "\n"
	}
	parts := append([]api.Part{{Text: before}}, content...)
	if after != nil {
		parts = append(parts, api.Part{Text: "\n" + strings.Join(after, "\n")})
	}
	return parts
}

// explain returns the line of a failure that goes before its content, and those that go after.
func explain(e *api.Error, hasContent bool, op *api.Operation) (before string, after []string) {
	toolSpoke := e.Code == api.ToolExecutionFailed && hasContent
	if before = string(e.Code) + ": " + e.Message; toolSpoke {
		before = string(e.Code) + ": The tool ran and reported a failure:" // the message would quote the content
	}
	add := func(label, text string) {
		if text != "" && !strings.Contains(before, text) {
			after = append(after, label+text)
		}
	}
	for _, v := range e.Details.Violations {
		add("Also: ", v.String())
	}
	if len(e.Similar) > 0 {
		after = append(after, "Similar: "+oneLine(strings.Join(e.Similar, ", ")))
	}
	if e.Details.Params != "" {
		after = append(after, "Parameters: "+e.Details.Params)
	}
	if said := e.Details.Message; !strings.Contains(before, head(said)) {
		add("The server said: ", clipped(said))
	}
	if wait := e.Details.RetryAfter; wait > 0 {
		after = append(after, fmt.Sprintf("The server asks for a wait of %d s before the next try.", wait))
	}
	add("Its data: ", clipped(string(e.Details.Data)))
	add("Its stderr: ", strings.TrimSpace(e.Details.Stderr))
	switch {
	case toolSpoke, e.Code == api.InputRequired:
	case op != nil && op.ReadOnly && op != api.GetCall: // it has no effect to check
	case e.Code == api.BatchFailed && e.Sent:
		after = append(after, "The steps that ran are not undone.")
	case e.Code == api.ScriptFailed && e.Sent:
		after = append(after, "The calls that ran are not undone.")
	case e.Sent:
		after = append(after, "It may have run, so check its effect before you repeat it.")
	case op != nil && !op.ReadOnly:
		after = append(after, "Nothing ran.")
	}
	add("", e.Suggestion)
	return before, after
}

// head returns as much of a protocol error's detail as is shown. Such an error has no result to be paged.
func head(detail string) string {
	const longest = 2000
	return api.Head(detail, longest)
}

func clipped(detail string) string {
	if start := head(detail); len(start) < len(detail) {
		return fmt.Sprintf("%s… (%d bytes in all)", start, len(detail))
	}
	return detail
}

// Plain joins an answer into one text. It calls where for the place of each image, audio or blob.
func Plain(parts []api.Part, where func(*api.Media) string) string {
	if len(parts) == 1 && parts[0].Media == nil {
		return parts[0].Text
	}
	var plain strings.Builder
	for _, part := range parts {
		if m := part.Media; m != nil {
			plain.WriteString(MediaLine(m.Type, m.MimeType, where(m)))
		}
		plain.WriteString(part.Text)
	}
	return plain.String()
}

// NotesAfter returns the notes as they follow the content, each on a line of its own.
func NotesAfter(hasContent bool, notes []string) string {
	if hasContent && len(notes) > 0 {
		return "\n" + strings.Join(notes, "\n")
	}
	return strings.Join(notes, "\n")
}

// RestartNote says in words what metadata.restarted does.
const RestartNote = "a server was restarted before this call, so what it kept in memory from earlier calls is gone"
