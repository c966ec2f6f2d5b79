package rest

import (
	"errors"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"mcpgw/api"
	"mcpgw/gateway/access"
)

// logRequests is middleware that gives each request an id, and afterwards counts
// and logs it. Its route is the request's Pattern, which chi sets to RoutePattern
// and leaves empty if no route matched.
func logRequests(next http.Handler) http.Handler {
	return handlerFunc(func(x *exchange) error {
		x.id, x.start = x.h.requestID(x.request), time.Now()
		x.Header().Set("X-Request-Id", x.id)
		x.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(x, x.request)
		x.h.metrics.request(x.request.Pattern, x.status)
		x.log()
		return nil
	})
}

// recoverPanics is middleware that turns a panic into an envelope.
func recoverPanics(next http.Handler) http.Handler {
	return handlerFunc(func(x *exchange) (err error) {
		defer func() {
			cause := recover()
			if cause == nil {
				return
			}
			if e, ok := cause.(error); ok && errors.Is(e, http.ErrAbortHandler) {
				panic(cause)
			}
			if failure := x.reportPanic(cause); x.status == 0 {
				err = failure
			}
		}()
		next.ServeHTTP(x, x.request)
		return nil
	})
}

// reportPanic logs a panic that is being recovered, and returns the error for the caller.
func (x *exchange) reportPanic(cause any) *api.Error {
	failure := api.Errorf(api.UnknownError, "The gateway failed: %v", cause)
	failure.Sent = x.op != nil && !x.op.ReadOnly
	x.h.opts.Logger.Error("panic", "id", x.id, "error", x.h.gateway.Mask(failure.Message), "stack", string(debug.Stack()))
	return failure
}

// requestID returns the caller's id for the request if it is plain, or else a new one.
func (h *Handler) requestID(r *http.Request) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:"
	if id := r.Header.Get("X-Request-Id"); id != "" && len(id) <= 128 && strings.Trim(id, plain) == "" {
		return id
	}
	return h.idPrefix + strconv.FormatUint(h.lastID.Add(1), 36)
}

func (x *exchange) log() {
	level := slog.LevelInfo
	if route := x.request.Pattern; route == "/healthz" || route == "/readyz" || x.isRoutinePoll() {
		level = slog.LevelDebug
	}
	ctx, handler := x.request.Context(), x.h.opts.Logger.Handler()
	if !handler.Enabled(ctx, level) {
		return
	}
	now := time.Now()
	line := slog.NewRecord(now, level, "request", 0)
	line.AddAttrs(
		slog.String("id", x.id), slog.String("method", x.request.Method), slog.String("path", x.loggedPath()),
		slog.Int("status", x.status), slog.Int64("us", now.Sub(x.start).Microseconds()),
	)
	if x.code != "" {
		line.AddAttrs(slog.String("code", string(x.code)))
	}
	if x.caller != nil && x.caller.Name() != "" {
		line.AddAttrs(slog.String("key", x.caller.Name()))
	}
	if x.from == fromMCP {
		line.AddAttrs(slog.String("operation", x.op.ID))
	}
	if x.op == api.Exec || x.op == api.ExecByGet || x.from == fromMCP && x.input.Server != "" {
		line.AddAttrs(slog.String("server", x.loggable(x.input.Server)), slog.String("tool", x.loggable(x.input.Tool)))
	}
	_ = handler.Handle(ctx, line) // there is nowhere else to report it
}

// pollHeader marks a request that a client repeats on a timer, as /docs does.
const pollHeader = "Mcpgw-Poll"

// isRoutinePoll reports whether a marked request only asked how servers or calls stand.
// The header hides no refusal, and nothing that runs a tool or reads a result.
func (x *exchange) isRoutinePoll() bool {
	listed := (x.op == api.ListServers || x.op == api.ListCalls && x.input.Level != api.Full) && x.status == http.StatusOK
	stillWaiting := x.op == api.GetCall && (x.status == http.StatusAccepted || x.code == api.InputRequired)
	return (listed || stillWaiting) && x.request.Header.Get(pollHeader) != ""
}

// loggedPath returns the path without any link's token. A path that matched no
// route is left out, since it might hold one.
func (x *exchange) loggedPath() string {
	path := x.loggable(x.request.URL.Path)
	switch x.request.Pattern {
	case "":
		path = "(no route)"
	case api.RevokeLink.Route:
		path = "/links/" + api.Masked
	}
	if x.token != "" {
		return access.LinkPrefix + api.Masked + strings.ReplaceAll(path, x.token, api.Masked)
	}
	return path
}

func (x *exchange) loggable(text string) string {
	const longest = 256
	return api.Head(x.h.gateway.Mask(text), longest)
}
