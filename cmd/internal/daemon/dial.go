package daemon

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/go-json-experiment/json"

	"mcpgw/api"
	"mcpgw/config/state"
)

// Dial connects to the user's own gateway for s, and starts one in the
// background if none is running.
func Dial(ctx context.Context, s Setup) (net.Conn, error) {
	const maxStarts = 3 // the config can change, or the gateway be stopped, between a start and a dial
	for starts := 0; ; starts++ {
		path, err := s.socketPath()
		if err == nil {
			err = checkAwake(ctx, path)
		}
		if err != nil {
			return nil, err
		}
		conn, err := dialSocket(ctx, path)
		if err == nil {
			return conn, nil
		}
		if starts == maxStarts {
			return nil, s.startError(err)
		}
		if err := s.ensureGateway(ctx, path); err != nil {
			return nil, err
		}
	}
}

// ensureGateway starts a background gateway, unless one answers at path after all.
func (s Setup) ensureGateway(ctx context.Context, path string) error {
	if err := errors.Join(os.MkdirAll(s.Home, state.PrivateFolder), os.MkdirAll(filepath.Dir(path), state.PrivateFolder)); err != nil {
		return state.FolderError(err)
	}
	// An edit of the settings' variables moves a running gateway to another
	// socket, which may be this one. Have each gateway look at the file now.
	for _, other := range listSockets(s.Home, s.socketPrefix()) {
		if conn, err := dialSocket(ctx, other); err == nil {
			_, _ = sendControl(conn, syncRoute) // one that is silent stays where it is
			conn.Close()
		}
	}
	unlock, err := lockSockets(ctx, filepath.Dir(path), "start")
	if err != nil {
		return state.FolderError(err)
	}
	defer unlock()
	if conn, err := dialSocket(ctx, path); err == nil {
		return conn.Close()
	}
	return s.spawn()
}

// spawn runs [BackgroundCommand], and waits for it to report how its start went.
func (s Setup) spawn() error {
	self, err := os.Executable()
	if err != nil {
		return s.startError(err)
	}
	log, err := logFile(s.LogPath()).open()
	if err != nil {
		return state.FolderError(err)
	}
	defer log.Close()
	cmd := exec.Command(self, BackgroundCommand, s.Home, s.Source.Path, strconv.FormatBool(s.Source.Project))
	cmd.Env = os.Environ() // or Dir would change PWD, which the config may name
	cmd.Dir = filepath.VolumeName(self) + string(filepath.Separator)
	cmd.Stderr = log
	detach(cmd)
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return s.startError(err)
	}
	line, _ := bufio.NewReader(stdout).ReadBytes('\n') // after a crash, the line does not parse
	var failure *api.Error
	if json.Unmarshal(line, &failure) != nil {
		return s.startError(fmt.Errorf("it ended early: %w", cmd.Wait()))
	}
	go cmd.Wait() //nolint:errcheck // this only reaps the gateway, which MCP mode may outlive
	if failure != nil {
		return failure
	}
	return nil
}

func (s Setup) startError(err error) error {
	return api.Errorf(api.GatewayUnreachable, "Cannot start the background gateway: %v", err).
		Suggest("Read " + s.LogPath() + ", or try --no-daemon")
}
