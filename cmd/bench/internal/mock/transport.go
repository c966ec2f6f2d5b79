package mock

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync"
)

// Constant is the body of every answer at /constant: an envelope of the usual size.
const Constant = `{"success":true,"data":{"content":[{"type":"text","text":"constant"}]},"metadata":{"server":"mock",` +
	`"timestamp":"2031-04-05T12:00:07.000Z","executionTime":0,"tokensEstimate":12,"resultSize":"small"}}` + "\n"

// writeTo ignores errors: a client that has left is noticed by the next read.
func (r reply) writeTo(w io.Writer) {
	for _, part := range r {
		_, _ = w.Write(part)
	}
}

// serveStdio answers a slow call from a goroutine of its own. It answers the
// others in turn, with one write for all that arrived together.
func (s *server) serveStdio(stdin io.Reader, stdout io.Writer) error {
	in, out := bufio.NewReaderSize(stdin, 64<<10), bufio.NewWriterSize(stdout, 64<<10)
	var writing sync.Mutex
	send := func(r reply, flush bool) {
		writing.Lock()
		defer writing.Unlock()
		if r.writeTo(out); flush {
			_ = out.Flush()
		}
	}
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return nil
		}
		m, err := parse(line)
		if err != nil {
			return err
		}
		var r reply
		if m.delay() > 0 {
			go func() { send(s.answer(&m), true) }()
		} else {
			r = s.answer(&m)
		}
		send(r, in.Buffered() == 0)
	}
}

func (s *server) serveWeb(socket *os.File) error {
	listener, err := net.FileListener(socket)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /constant", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, Constant)
	})
	mux.HandleFunc("POST /mcp", posted(s.streamable))
	events := &eventStreams{server: s}
	mux.HandleFunc("GET /sse", events.open)
	mux.HandleFunc("POST /sse/{stream}", posted(events.receive))
	return http.Serve(listener, mux)
}

func posted(serve func(http.ResponseWriter, *http.Request, *message)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body := bytes.NewBuffer(make([]byte, 0, r.ContentLength+bytes.MinRead))
		_, _ = body.ReadFrom(r.Body) // a body that is cut short does not parse
		m, err := parse(body.Bytes())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		serve(w, r, &m)
	}
}

func (s *server) streamable(w http.ResponseWriter, _ *http.Request, m *message) {
	r, size := s.answer(m), 0
	if r == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	for _, part := range r {
		size += len(part)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(size))
	r.writeTo(w)
}

// eventStreams is the SSE transport.
type eventStreams struct {
	*server
	streams sync.Map // of stream, by name
}

type stream struct {
	replies chan reply
	closed  <-chan struct{}
}

func (e *eventStreams) open(w http.ResponseWriter, r *http.Request) {
	name, st := rand.Text(), stream{make(chan reply, 256), r.Context().Done()}
	e.streams.Store(name, st)
	defer e.streams.Delete(name)
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, "event: endpoint\ndata: /sse/"+name+"\n\n")
	for {
		if len(st.replies) == 0 {
			w.(http.Flusher).Flush()
		}
		select {
		case next := <-st.replies:
			_, _ = io.WriteString(w, "event: message\ndata: ")
			append(next, []byte("\n")).writeTo(w)
		case <-st.closed:
			return
		}
	}
}

func (e *eventStreams) receive(w http.ResponseWriter, r *http.Request, m *message) {
	found, ok := e.streams.Load(r.PathValue("stream"))
	if !ok {
		http.NotFound(w, r)
		return
	}
	w.WriteHeader(http.StatusAccepted)
	go func() {
		if st, answer := found.(stream), e.answer(m); answer != nil {
			select {
			case st.replies <- answer:
			case <-st.closed:
			}
		}
	}()
}
