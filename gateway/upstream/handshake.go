package upstream

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
)

// modernRevision is the revision that we speak without a handshake.
const modernRevision = mcp.ProtocolVersion20260728

const (
	// probePatience is how long a server may sit on the probe, once it has it,
	// before it is offered the older handshake as well.
	probePatience = 500 * time.Millisecond
	// httpProbePatience is longer, because over streamable HTTP every request
	// gets an answer, and silence nearly always means a slow server.
	httpProbePatience = 8 * time.Second
	// reprobeTimeout bounds a probe of a server that is known to be up.
	reprobeTimeout = 5 * time.Second
	// watchPatience is how long a start waits for the stream of list changes.
	watchPatience = 500 * time.Millisecond
)

// Info is what a server says about itself. It is never changed.
type Info struct {
	ProtocolVersion string
	Version         string // serverInfo.version
	Instructions    string
	ServerInfo      jsontext.Value // {} if it sent none
	Capabilities    jsontext.Value // likewise
}

// terms are what a handshake settled.
type terms struct {
	Info
	modern bool
	offers members // the capabilities
}

// greet finds out which era the server speaks, and opens the session in it.
func (s *Session) greet(ctx context.Context, probeFirst bool) outcome {
	var probe *exchange
	var probed <-chan struct{}
	if probeFirst {
		probe = s.send(query{method: mcp.MethodServerDiscover})
		defer s.abandon(probe)
		if s.answersSoon(ctx, probe) {
			out := s.await(ctx, probe)
			if out.code() == mcp.UNSUPPORTED_PROTOCOL_VERSION && offersModern(api.Member(out.err.Details.Data, "supported")) {
				out = s.ask(ctx, query{method: mcp.MethodServerDiscover})
			}
			if s.adoptModern(ctx, out) || out.hopeless() || s.retired.Load() {
				return out
			}
		} else {
			probed = probe.wake
		}
	}

	hello := s.send(s.hello(mcp.LATEST_LEGACY_PROTOCOL_VERSION))
	defer s.abandon(hello)
	select {
	case <-probed:
	case <-hello.wake:
	case <-ctx.Done():
	}
	// A late answer to the probe is asked for again, since initialize may have
	// committed the server to the older era in the meantime.
	if probed != nil && s.finished(probe) && s.await(ctx, probe).err == nil {
		if again, ok := s.reprobe(ctx); ok {
			return again
		}
	}
	out := s.await(ctx, hello)
	if out.err != nil && !out.hopeless() && !s.retired.Load() {
		if again, ok := s.reprobe(ctx); ok || again.err != nil && again.err.Code == api.ServerAuthRequired {
			return again
		}
		out = s.stepDown(ctx, out)
	}
	if out.err != nil {
		if probe != nil && s.retired.Load() && s.await(ctx, probe).lost() {
			return s.await(ctx, probe)
		}
		return out
	}
	result := decode[members](out.result)
	s.adopt(textOf(result["protocolVersion"]), false, result, object(result["serverInfo"]))
	select {
	case <-s.notify(mcp.MethodNotificationInitialized, "{}").wake:
	case <-s.ctx.Done():
	case <-ctx.Done():
		return outcome{err: s.srv.interrupted(ctx, "was still starting")}
	}
	if t, ok := s.wire.(*streamable); ok {
		s.watch(ctx, t.listen)
	}
	return out
}

func (s *Session) hello(revision string) query {
	return query{method: mcp.MethodInitialize, params: fmt.Sprintf(
		`"protocolVersion":%q,"capabilities":{"elicitation":{}},"clientInfo":%s`, revision, s.clientInfo())}
}

// stepDown offers ever older revisions to a server that refuses one that it
// does not know, where it should have named its own.
func (s *Session) stepDown(ctx context.Context, out outcome) outcome {
	for _, revision := range []string{mcp.ProtocolVersion20250618, mcp.ProtocolVersion20250326, mcp.ProtocolVersion20241105} {
		if out.err == nil || !strings.Contains(strings.ToLower(out.words()+string(out.err.Details.Data)), "version") {
			break
		}
		out = s.ask(ctx, s.hello(revision))
	}
	return out
}

// hopeless reports whether the server would fail any other opening just the same.
func (o *outcome) hopeless() bool {
	if o.err == nil {
		return false
	}
	return o.err.Code == api.ServerAuthRequired || o.status == 0 && !o.err.Sent
}

// answersSoon waits for the probe's answer. The clock starts when the server
// has taken the probe, so that a slow start does not pass for silence.
func (s *Session) answersSoon(ctx context.Context, probe *exchange) bool {
	for !s.wire.taken(probe) {
		if within(probePatience/25, probe.wake) || ctx.Err() != nil {
			return true
		}
	}
	patience := probePatience
	if _, overHTTP := s.wire.(*streamable); overHTTP {
		patience = httpProbePatience
	}
	select {
	case <-probe.wake:
	case <-ctx.Done():
	case <-time.After(patience):
		return false
	}
	return true
}

func (s *Session) reprobe(ctx context.Context) (_ outcome, adopted bool) {
	bounded, cancel := context.WithTimeout(ctx, reprobeTimeout)
	defer cancel()
	out := s.ask(bounded, query{method: mcp.MethodServerDiscover})
	return out, s.adoptModern(ctx, out)
}

func offersModern(versions jsontext.Value) bool {
	return slices.Contains(decode[[]string](versions), modernRevision)
}

// adoptModern opens the session if the probe's answer allows it.
func (s *Session) adoptModern(ctx context.Context, probe outcome) bool {
	result := decode[members](probe.result)
	if !offersModern(result["supportedVersions"]) {
		return false
	}
	serverInfo := object(result["serverInfo"])
	if meta := decode[members](result["_meta"]); present(meta[mcp.MetaKeyServerInfo]) {
		serverInfo = object(meta[mcp.MetaKeyServerInfo])
	}
	offers := s.adopt(modernRevision, true, result, serverInfo).offers
	filter := map[string]bool{}
	for _, kind := range []string{"tools", "prompts", "resources"} {
		if api.Member(offers[kind], "listChanged").Kind() == 't' {
			filter[kind+"ListChanged"] = true
		}
	}
	if len(filter) > 0 {
		s.watch(ctx, func() bool {
			out := s.ask(s.ctx, query{method: mcp.MethodSubscriptionsListen, params: `"notifications":` + string(api.Marshal(filter))})
			return out.code() == 0
		})
	}
	return true
}

func (s *Session) adopt(revision string, modern bool, result members, serverInfo jsontext.Value) *terms {
	if revision == "" {
		revision = mcp.ProtocolVersion20241105
	}
	t := &terms{modern: modern, offers: decode[members](result["capabilities"]), Info: Info{
		ProtocolVersion: revision,
		Version:         textOf(api.Member(serverInfo, "version")),
		Instructions:    textOf(result["instructions"]),
		ServerInfo:      serverInfo,
		Capabilities:    object(result["capabilities"]),
	}}
	s.terms.Store(t)
	return t
}

// watch keeps up the stream on which the server reports changes. Listen runs
// one stream to its end, and reports whether the server may grant another.
func (s *Session) watch(ctx context.Context, listen func() bool) {
	s.watcher.Go(func() {
		defer s.markWatching()
		for delay := firstDelay; ; delay = min(2*delay, longestWait) {
			began := time.Now()
			if !listen() {
				return
			}
			s.missed.Store(true)
			if time.Since(began) > youth {
				delay = firstDelay
			}
			if !sleep(s.ctx, delay) {
				return
			}
		}
	})
	select {
	case <-s.watching:
	case <-ctx.Done():
	case <-time.After(watchPatience):
		s.missed.Store(true)
	}
}

// subscribed notes that the stream of changes is up. Whatever changed while it
// was down went unreported.
func (s *Session) subscribed() {
	s.markWatching()
	if s.missed.Swap(false) {
		s.pool.changed()
	}
}

func (s *Session) markWatching() { nudge(s.watching) }

func (s *Session) clientInfo() string {
	return `{"name":"mcpgw","version":` + string(api.Marshal(s.srv.host.Version)) + `}`
}

// modernMeta returns the members of _meta that stand in for a handshake.
func (s *Session) modernMeta() string {
	return fmt.Sprintf(`%q:%q,%q:%s,%q:{"elicitation":{"form":{},"url":{}}}`,
		mcp.MetaKeyProtocolVersion, modernRevision, mcp.MetaKeyClientInfo, s.clientInfo(), mcp.MetaKeyClientCapabilities)
}
