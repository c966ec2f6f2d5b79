// Package testenv finds the outside programs that tests run. A test whose
// program is missing skips with the reason, or fails if MCPGW_TEST_ALL is set.
package testenv

import (
	"flag"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"
)

// Seed makes the property tests repeatable. Call it in TestMain; the flag
// -rapid.seed=0 then explores afresh.
func Seed() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}

var slowRuns sync.Map

// Slow marks a test that takes seconds. It is skipped under -short, and runs
// once however high -count is, so that its package stays within the default
// timeout. With MCPGW_TEST_ALL it always runs.
func Slow(t testing.TB) {
	t.Helper()
	if _, ran := slowRuns.LoadOrStore(t.Name(), true); (ran || testing.Short()) && !all() {
		t.Skip("it is slow; set MCPGW_TEST_ALL to run it regardless")
	}
}

func all() bool { return os.Getenv("MCPGW_TEST_ALL") != "" }

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		missing(t, name+" is not on PATH")
	}
	return path
}

// NodeDir returns the folder whose node_modules holds the packages of .ci/package.json.
func NodeDir(t testing.TB) string {
	t.Helper()
	Program(t, "node")
	_, self, _, _ := runtime.Caller(0)
	dir := filepath.Join(filepath.Dir(self), "..", "..", ".ci")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		missing(t, "the npm packages are not installed; run: npm ci --ignore-scripts --prefix .ci")
	}
	return dir
}

// NodeProgram returns the path of a program from one of those packages.
func NodeProgram(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(NodeDir(t), "node_modules", ".bin", name)
}

func missing(t testing.TB, reason string) {
	t.Helper()
	if all() {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// FreeAddr returns a loopback address on which nothing listens.
func FreeAddr(t testing.TB) string {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// Eventually waits until done reports true, and fails the test if it never does.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Listening waits until something accepts connections at addr.
func Listening(t testing.TB, addr string) {
	t.Helper()
	Eventually(t, addr+" listens", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
		return err == nil && conn.Close() == nil
	})
}
