package client

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"

	"mcpgw/api"
)

// readEvents reports a stream's progress events, and returns the data of its
// result event, ending in a newline.
func readEvents(stream io.Reader, progress func(api.Progress)) ([]byte, error) {
	var event string
	var data []byte
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return nil, fmt.Errorf("the stream ended before its result: %w", err)
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		switch {
		case string(field) == "event":
			event = string(bytes.TrimSpace(value))
		case string(field) == "data" && data == nil:
			data = bytes.TrimPrefix(value, []byte(" "))
		case string(field) == "data":
			data = append(data, bytes.TrimPrefix(value, []byte(" "))...)
		case len(bytes.TrimSpace(line)) > 0: // a comment, or a field of no use here
		case event == "result":
			_, _ = io.Copy(io.Discard, lines) // at its end, the connection can be used again
			return append(bytes.TrimRight(data, "\r\n"), '\n'), nil
		default:
			var report api.Progress
			if event == "progress" && json.Unmarshal(data, &report, api.Lenient) == nil {
				progress(report)
			}
			event, data = "", nil
		}
	}
}
