package upstream

import (
	"context"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/timed"
	"mcpgw/gateway/upstream/wire"
)

// This file decides whether the probe of handshake.go is sent, and how long it is waited for.

const (
	// probeTimeout is how long a server may be silent after it has read the probe,
	// before it is sent initialize as well.
	probeTimeout = 500 * time.Millisecond
	// httpProbeTimeout is longer, because over streamable HTTP every request gets
	// an answer, and silence nearly always means a slow server.
	httpProbeTimeout = 8 * time.Second
	// secondProbeTimeout limits a probe of a server that is known to be up.
	secondProbeTimeout = 5 * time.Second
	// probePollInterval is how often we look whether the server has read the probe.
	probePollInterval = 20 * time.Millisecond
)

// mayProbe reports whether the probe is safe to send, and how the ping that finds
// this out failed. Up to 1.9.3 the Python SDK breaks on a method that it does not
// know, and a stateless HTTP server then stays broken for all its clients. Every
// legacy server knows ping, and a modern one shows itself by how it answers.
func (s *Session) mayProbe(ctx context.Context) (bool, *failure) {
	if s.kind != config.HTTP {
		return true, nil // only our own process or session is at stake
	}
	ctx, cancel := context.WithTimeout(ctx, httpProbeTimeout)
	defer cancel()
	out := s.ask(ctx, query{method: mcp.MethodPing, modern: true})
	switch out.failure.rpcCode() {
	case mcp.METHOD_NOT_FOUND, mcp.UNSUPPORTED_PROTOCOL_VERSION:
		return true, out.failure
	}
	return wire.Present(api.Member(out.result, "resultType")), out.failure
}

// answersSoon waits for the probe's answer. The clock starts when the server
// has read the probe, so that a slow start is not taken for silence.
func (s *Session) answersSoon(ctx context.Context, probe *exchange) bool {
	for !s.transport.reachedServer(probe) {
		if timed.Wait(probe.changed, probePollInterval) || ctx.Err() != nil {
			return true
		}
	}
	timeout := probeTimeout
	if s.kind == config.HTTP {
		timeout = httpProbeTimeout
	}
	select {
	case <-probe.changed:
	case <-ctx.Done():
	case <-time.After(timeout):
		return false
	}
	return true
}

// mayProbeAfter is mayProbe for a server that has refused initialize. An old
// Python server never does, though a proxy in front of it may fail for a moment.
func (s *Session) mayProbeAfter(ctx context.Context, refusal *failure) bool {
	if refusal.judgesRequest() {
		return true
	}
	safe, _ := s.mayProbe(ctx)
	return safe
}

func (s *Session) probeAgain(ctx context.Context) outcome {
	ctx, cancel := context.WithTimeout(ctx, secondProbeTimeout)
	defer cancel()
	return s.ask(ctx, query{method: mcp.MethodServerDiscover})
}
