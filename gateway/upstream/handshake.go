package upstream

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/upstream/wire"
)

// A legacy session opens with initialize. A modern one needs no opening, so we send
// server/discover, called the probe, to learn whether the server is modern. Real
// servers get both wrong, so each step has a next one:
//
//	Step        What happens                         Next
//	ping        the probe may break the server       initialize
//	probe       the answer shows a modern server     the session is open
//	            any other answer, or none in time    initialize
//	initialize  it is accepted                       the session is open
//	            it is refused                        probe again, then offer older revisions
//	            the probe was answered meanwhile     probe again, then go by initialize
//
// A failure that every step would meet ends it all: see [failure.endsHandshake].
// [Pool.connect] may then try once more, with a new process or the other transport.

const modernRevision = mcp.ProtocolVersion20260728

// handshake opens the session. Unless probeFirst is set, it begins with initialize.
func (s *Session) handshake(ctx context.Context, probeFirst bool) *failure {
	if knownModern := mcp.IsModernProtocol(*s.srv.revision.Load()); probeFirst && !knownModern {
		safe, f := s.mayProbe(ctx)
		if f.endsBeforeInitialize() {
			return f
		}
		probeFirst = safe
	}
	if probeFirst {
		return s.probe(ctx)
	}
	return s.initialize(ctx)
}

// probe opens a modern session, or goes on to initialize.
func (s *Session) probe(ctx context.Context) *failure {
	probe := s.send(query{method: mcp.MethodServerDiscover})
	defer s.abandon(probe)
	if !s.answersSoon(ctx, probe) {
		return s.initializeAfterSilence(ctx, probe)
	}
	out := s.await(ctx, probe)
	if f := out.failure; f.rpcCode() == mcp.UNSUPPORTED_PROTOCOL_VERSION && offersModern(api.Member(f.err.Details.Data, "supported")) {
		out = s.ask(ctx, query{method: mcp.MethodServerDiscover}) // it refused the very revision that it offers
	}
	if s.openModern(ctx, out) {
		return nil
	}
	if f := out.failure; f != nil && s.retired.Load() || f.endsBeforeInitialize() {
		return f
	}
	return s.initialize(ctx)
}

// initialize opens a legacy session, unless the server turns out to be modern after all.
func (s *Session) initialize(ctx context.Context) *failure {
	return s.afterInitialize(ctx, s.offer(ctx, mcp.LATEST_LEGACY_PROTOCOL_VERSION), false)
}

// initializeAfterSilence is initialize for a server that may yet answer the probe.
func (s *Session) initializeAfterSilence(ctx context.Context, probe *exchange) *failure {
	out := s.offer(ctx, mcp.LATEST_LEGACY_PROTOCOL_VERSION)
	var late outcome
	if s.isDone(probe) || s.retired.Load() {
		late = s.await(ctx, probe)
	}
	if late.failure.lost() && s.retired.Load() {
		return late.failure // the server died of the probe, and may never have read initialize
	}
	return s.afterInitialize(ctx, out, late.result != nil)
}

// afterInitialize goes on from the outcome of initialize. A probe that was answered late
// is sent again, since initialize may have switched the server to the legacy protocol.
func (s *Session) afterInitialize(ctx context.Context, out outcome, probeAnsweredLate bool) *failure {
	refused := out.failure != nil && !out.failure.endsHandshake() && !s.retired.Load()
	var again outcome
	if refused && s.mayProbeAfter(ctx, out.failure) || probeAnsweredLate {
		if again = s.probeAgain(ctx); s.openModern(ctx, again) {
			return nil
		}
	}
	if refused {
		out = s.offerOlderRevisions(ctx, out)
	}
	switch {
	case out.failure == nil:
		return s.openLegacy(ctx, out.result)
	case again.failure != nil && again.failure.status == http.StatusUnauthorized:
		return again.failure // a modern server that wants a login
	}
	return out.failure
}

// offer sends initialize with the given revision.
func (s *Session) offer(ctx context.Context, revision string) outcome {
	return s.ask(ctx, query{method: mcp.MethodInitialize, params: fmt.Sprintf(
		`"protocolVersion":%q,"capabilities":{"elicitation":{}%s},"clientInfo":%s`, revision, s.srv.rootsCapability(), s.clientInfo())})
}

// offerOlderRevisions is for a server that refuses a revision that it does not
// know, where it should name its own. If none is accepted, it returns first.
func (s *Session) offerOlderRevisions(ctx context.Context, first outcome) outcome {
	out := first
	for _, revision := range []string{mcp.ProtocolVersion20250618, mcp.ProtocolVersion20250326, mcp.ProtocolVersion20241105} {
		if !out.failure.judgesRequest() {
			break
		}
		if out = s.offer(ctx, revision); out.failure == nil {
			return out
		}
	}
	return first
}

// endsBeforeInitialize is endsHandshake for a request that came before initialize.
// A 401 need not call for a login then: the Rust SDK gives it to any other request
// that has no session id. f may be nil.
func (f *failure) endsBeforeInitialize() bool {
	return f != nil && f.endsHandshake() && f.status != http.StatusUnauthorized
}

// endsHandshake reports whether any other way of opening the session would fail too.
func (f *failure) endsHandshake() bool {
	return f.undelivered || f.byAuthorizer || f.status == http.StatusUnauthorized || f.status == http.StatusTooManyRequests
}

// judgesRequest reports whether the server found fault with the request itself, so that another may do better.
func (f *failure) judgesRequest() bool { return f.replied || f.status == http.StatusBadRequest }

// openLegacy completes the handshake that initialize began.
func (s *Session) openLegacy(ctx context.Context, rawResult jsontext.Value) *failure {
	result := api.Decode[wire.Members](rawResult)
	s.info.Store(newInfo(cmp.Or(wire.Text(result["protocolVersion"]), mcp.ProtocolVersion20241105), result, false))
	select {
	case <-s.notify(mcp.MethodNotificationInitialized, "{}").changed:
	case <-s.ctx.Done():
	case <-ctx.Done():
		return undelivered(s.srv.interrupted(ctx, "was still starting"))
	}
	if s.kind == config.HTTP {
		var at wire.Position
		s.watchChanges(ctx, func() bool { return s.transport.(*remote).listen(&at) })
	}
	s.awaitRootsTaken(ctx)
	return nil
}

// openModern opens the session if the probe's answer shows a modern server.
func (s *Session) openModern(ctx context.Context, probe outcome) bool {
	result := api.Decode[wire.Members](probe.result)
	if !offersModern(result["supportedVersions"]) || tasksNeedLegacy(result) {
		return false
	}
	if serverInfo := api.Member(result["_meta"], mcp.MetaKeyServerInfo); wire.Present(serverInfo) {
		result["serverInfo"] = serverInfo
	}
	s.info.Store(newInfo(modernRevision, result, true))
	s.subscribeToChanges(ctx, result["capabilities"])
	return true
}

func offersModern(versions jsontext.Value) bool {
	return slices.Contains(api.Decode[[]string](versions), modernRevision)
}

// Info is what a server says about itself. It is never changed.
type Info struct {
	ProtocolVersion string
	Version         string // serverInfo.version
	Instructions    string
	ServerInfo      jsontext.Value // {} if it sent none
	Capabilities    jsontext.Value // {} if it sent none

	modern bool
}

func (s *Session) modern() bool {
	info := s.info.Load()
	return info != nil && info.modern
}

func newInfo(revision string, result wire.Members, modern bool) *Info {
	serverInfo := wire.Object(result["serverInfo"])
	return &Info{
		modern:          modern,
		ProtocolVersion: revision,
		Version:         wire.Text(api.Member(serverInfo, "version")),
		Instructions:    wire.Text(result["instructions"]),
		ServerInfo:      serverInfo,
		Capabilities:    wire.Object(result["capabilities"]),
	}
}

func (s *Session) clientInfo() string {
	return `{"name":"mcpgw","version":` + string(api.Marshal(s.srv.host.Version)) + `}`
}

// modernMeta returns the members of _meta that a modern request carries in place
// of a handshake.
func (s *Session) modernMeta() string {
	return fmt.Sprintf(`%q:%q,%q:%s,%q:{"elicitation":{"form":{},"url":{}},"extensions":{%q:{}}%s}`,
		mcp.MetaKeyProtocolVersion, modernRevision, mcp.MetaKeyClientInfo, s.clientInfo(), mcp.MetaKeyClientCapabilities, tasksExtension, s.srv.rootsCapability())
}
