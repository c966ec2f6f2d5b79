package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/config/state"
	"mcpgw/gateway/timed"
)

// BackgroundCommand is the first argument with which [Dial] starts this program.
// The program must pass the others to [ServeBackground].
const BackgroundCommand = "__background"

// idleTimeout is how long a background gateway runs without being used.
const idleTimeout = 30 * time.Minute

// LogPath returns the file to which background gateways log.
func (s Setup) LogPath() string { return filepath.Join(s.Home, "background.log") }

// ServeBackground runs a background gateway until it is idle or stopped. Its
// arguments are the state folder, the config file (empty for the demo) and whether
// that needs trust. It prints one line of JSON: null once the socket answers, or an error.
func ServeBackground(version string, args []string, stdout io.Writer) error {
	if len(args) != 3 {
		return errors.New("other commands start the background gateway; to run one yourself, try: mcpgw serve")
	}
	s := Setup{Home: args[0], Source: config.Source{Path: args[1], Project: args[2] == "true"}, Demo: args[1] == ""}
	logs := &logBuffer{out: logFile(s.LogPath())}
	defer logs.Close()
	h := &host{setup: s, mode: background, options: ServeOptions{Version: version}}
	h.log = logs.logger(&h.logLevel).With("pid", os.Getpid())

	report := func(err error) { fmt.Fprintf(stdout, "%s\n", api.Marshal(api.AsError(err))) }
	if err := h.open(); err != nil {
		report(err)
		return nil
	}
	h.run(func(socketErr error) {
		h.log.Info("started", "config", s.Source.Path, "version", version)
		if socketErr == nil || errors.Is(socketErr, errSocketTaken) { // then another gateway answers
			report(nil)
		} else {
			report(state.FolderError(socketErr))
		}
	})
	return nil
}

// stopWhenUnused stops a background gateway that is idle, or that no command can reach.
func (h *host) stopWhenUnused(ctx context.Context) {
	used := func() bool { return h.traffic.active() || h.gateway.Busy() }
	unreachable := func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return !h.socket.reachable()
	}
	if awaitIdle(ctx, used, unreachable) {
		h.requestStop(RetireTimeout)
	}
}

// awaitIdle reports true once there has been no use for idleTimeout, or at once if
// there can be no more. It reports false if ctx ends first.
func awaitIdle(ctx context.Context, used, unreachable func() bool) bool {
	for lastUse := time.Now(); !unreachable() && time.Since(lastUse) < idleTimeout; {
		if !timed.Sleep(ctx, time.Second) {
			return false
		}
		if used() {
			lastUse = time.Now()
		}
	}
	return true
}
