package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"mcpgw/api"
	"mcpgw/api/client"
	"mcpgw/api/text"
)

func isTerminal(stream io.Writer) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// print writes an answer, indented on a terminal and as one line elsewhere.
func (a *app) print(answer client.Answer) {
	a.exit = answer.Exit
	switch {
	case answer.Exit != 0 && a.chosenFormat() == api.FormatText:
		a.printText(answer.AsText(new(a.door()), nil).Text, false)
		return
	case answer.Exit != 0 && a.raw: // stdout is meant for a file or a program that expects the result
		fmt.Fprint(a.stderr, printable(string(answer.Body)))
		return
	}
	body := jsontext.Value(bytes.TrimSpace(answer.Body))
	switch {
	case isTerminal(a.stdout):
		_ = body.Indent(api.Lenient, jsontext.WithIndent("  ")) // on failure it is unchanged
	case bytes.IndexByte(body, '\n') >= 0:
		_ = body.Compact(api.Lenient)
	case len(body) < len(answer.Body): // it is one line already, and may be too large to copy
		a.write(answer.Body)
		return
	}
	a.write(append(body, '\n'))
}

// report prints the answer of a local command: its envelope, or in text its data alone.
func report[T any](a *app, data T, err error) error {
	switch {
	case err != nil:
		return err
	case a.chosenFormat() == api.FormatText:
		a.print(client.Answer{Body: api.Marshal(data)})
	default:
		a.print(client.Answer{Body: api.Data(data).Envelope(nil, a.started)})
	}
	return nil
}

// write does all writing to stdout. A pipe gets the exact bytes, and a terminal
// gets control characters spelled out.
func (a *app) write(text []byte) {
	if isTerminal(a.stdout) {
		text = []byte(strings.TrimSuffix(printable(string(text)), "\n") + "\n")
	}
	_, err := a.stdout.Write(text)
	a.failOnStderr(err)
}

// failOnStderr reports a failure that stdout cannot carry. A reader that has
// seen enough and left is no failure.
func (a *app) failOnStderr(err error) {
	if err != nil && !errors.Is(err, errClosedPipe) {
		a.note(err.Error())
		a.exit = api.UnknownError.Exit()
	}
}

func (a *app) note(text string) { fmt.Fprintln(a.stderr, "mcpgw:", printable(text)) }

// printable spells out the characters that a terminal would obey, as JSON does.
func printable(text string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// printRaw prints the text of a successful answer. What that leaves out is noted on stderr.
func (a *app) printRaw(answer client.Answer, filtered bool) error {
	var envelope api.Envelope
	if err := json.Unmarshal(answer.Body, &envelope, api.Lenient); err != nil {
		return err
	}
	notes := envelope.Metadata.Notes
	if notes.ConfigError != "" {
		a.note(notes.ConfigError)
	}
	if notes.Restarted {
		a.note(text.RestartNote)
	}
	if notes.JQError != "" {
		a.note("jq failed, so this is the whole result: " + notes.JQError)
	}
	var data struct {
		api.Page
		Value    jsontext.Value `json:"value"` // of a script
		Logs     jsontext.Value `json:"logs"`
		Content  []api.Block    `json:"content"`
		Contents []api.Contents `json:"contents"`
	}
	switch running := notes.Next != "" && !notes.Truncated; {
	case running && a.chosenFormat() == api.FormatText:
		reply := &api.Reply{Data: envelope.Data, Pending: true, Notes: api.Notes{CallID: notes.CallID, Next: notes.Next}}
		a.printText(new(text.Render(new(a.door()), nil, nil, reply, nil)), false)
	case running:
		fmt.Fprint(a.stderr, printable(string(answer.Body)))
	case filtered && notes.JQError == "" && !notes.Truncated:
		a.printValue(envelope.Data)
	case json.Unmarshal(envelope.Data, &data, api.Lenient) != nil:
		a.print(answer)
	case data.Pages > 0:
		a.printPage(data.Page, notes.CallID)
	case data.Value != nil && data.Content == nil:
		a.printValue(data.Value)
		for _, line := range api.Members(data.Logs) {
			a.writeStderr(api.Text(line))
		}
	case data.Content == nil && data.Contents == nil: // a batch's report, say
		a.print(answer)
	default:
		a.printTexts(data.Content, data.Contents)
	}
	return nil
}

// printValue prints a string as its text, and any other value as JSON.
func (a *app) printValue(value jsontext.Value) {
	if value.Kind() == '"' {
		a.write([]byte(api.Text(value)))
	} else {
		a.print(client.Answer{Body: value})
	}
}

func (a *app) printPage(page api.Page, callID string) {
	a.write([]byte(page.Text))
	if page.Page < page.Pages {
		next := api.Values{"id": callID, "page": fmt.Sprint(page.Page + 1)}
		a.note(fmt.Sprintf("page %d of %d; next: %s --raw", page.Page, page.Pages, api.GetCall.CommandLine(a.door().Command, next)))
	}
}

// printTexts prints the text in a tool's blocks or a resource's contents.
func (a *app) printTexts(blocks []api.Block, contents []api.Contents) {
	var texts []string
	for _, block := range blocks {
		if block.Type == "text" {
			texts = append(texts, block.Text)
		}
	}
	for _, part := range contents {
		if part.Blob == "" {
			texts = append(texts, part.Text)
		}
	}
	a.write([]byte(strings.Join(texts, "\n")))
	if others := len(blocks) + len(contents) - len(texts); others > 0 {
		a.note(fmt.Sprintf("--raw left out %d of the result's blocks, which are not text", others))
	}
}

// progressLine shows a call's latest report in place.
type progressLine struct {
	terminal io.Writer
	shown    bool
}

func (l *progressLine) show(p api.Progress) {
	amount := fmt.Sprintf("%g", p.Progress)
	if p.Total > 0 {
		amount = fmt.Sprintf("%.0f%%", 100*p.Progress/p.Total)
	}
	const wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h" // a line that wrapped could not be erased
	l.clear()
	fmt.Fprint(l.terminal, wrapOff, amount, " ", printable(strings.Join(strings.Fields(p.Message), " ")), wrapOn)
	l.shown = true
}

func (l *progressLine) clear() {
	if l.shown {
		fmt.Fprint(l.terminal, "\r\x1b[K")
	}
}
