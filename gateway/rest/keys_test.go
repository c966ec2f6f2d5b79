package rest

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcpgw/api"
	"mcpgw/config"
	"mcpgw/gateway/testenv"
	"mcpgw/gateway/upstreamtest"
)

// keyRig is a gateway that follows its config file, whose keys are in files.
type keyRig struct {
	*rig
	server  string // the entry of both s and other
	dir     string
	watcher *config.Watcher
}

// withKeys starts a gateway on these keys. The file NAME holds the key-of-NAME, for a, b and c.
func withKeys(t *testing.T, keys string) *keyRig {
	m := &keyRig{server: upstreamtest.Start(t, upstreamtest.Stdio, upstreamtest.Options{}).Entry(), dir: t.TempDir()}
	for _, name := range []string{"a", "b", "c"} {
		if err := os.WriteFile(filepath.Join(m.dir, name), []byte("key-of-"+name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	m.rig = serve(t, m.config(keys, ""))
	var err error
	if _, m.watcher, err = m.source.Watch(m.home, nil); err != nil {
		t.Fatal(err)
	}
	m.watcher.Start(m.gateway.Reload)
	t.Cleanup(m.watcher.Close)
	return m
}

// config returns a file with these keys, in which @ stands for the key files' folder.
func (m *keyRig) config(keys, preferences string) string {
	return `{"servers":{"s":` + m.server + `,"other":` + m.server + `},"preferences":{` + preferences + `},
		"gateway":{"keys":[` + strings.ReplaceAll(keys, "@", filepath.ToSlash(m.dir)+"/") + `]}}`
}

func (m *keyRig) edit(keys, preferences string) {
	m.write(m.config(keys, preferences))
	m.watcher.Sync()
}

func (m *keyRig) deleteKeyFile(name string) {
	if err := os.Remove(filepath.Join(m.dir, name)); err != nil {
		m.t.Fatal(err)
	}
}

const keyA, keyB = `{"name":"a","key":"${file:@a}"}`, `{"name":"b","key":"${file:@b}"}`

func TestAKeyThatCannotBeReadStopsAlone(t *testing.T) {
	m := withKeys(t, keyA+","+keyB)
	link, made := m.as("key-of-a").link(`{}`)
	link.get("/servers").ok()

	m.deleteKeyFile("a")
	testenv.Eventually(t, "the key is refused", func() bool { return m.as("key-of-a").get("/servers").status == http.StatusUnauthorized })
	m.watcher.Close()
	for range 2 {
		m.as("key-of-a").get("/servers").fails(api.Unauthorized)
		m.with().get("/l/" + made.Token + "/servers?format=json").says(api.Unauthorized)
		contains(t, m.as("key-of-b").exec("echo", "").ok().Metadata.ConfigError, "key 'a'")
		contains(t, m.as("key-of-b").exec("echo?format=text", "").body, "[mcpgw: key 'a' cannot be read") // no edit was rejected
		contains(t, m.log.String(), "a key cannot be read")
		m.restart()
	}

	m.deleteKeyFile("b")
	m.restart()
	for _, key := range []string{"key-of-b", testKey, ""} {
		m.as(key).get("/servers").fails(api.Unauthorized)
	}
}

func TestALimitThatCannotBeReadIsNotDropped(t *testing.T) {
	m := withKeys(t, `{"name":"a","key":"${file:@a}","tools":"${file:@missing}"},`+keyB)
	m.as("key-of-a").get("/servers").fails(api.Unauthorized)
	m.as("key-of-b").get("/servers").ok()
}

func TestARejectedEditTakesRightsAwayAndGivesNone(t *testing.T) {
	const mistake, keyC = `"logLevel":"loud"`, `{"name":"c","key":"${file:@c}"}`
	m := withKeys(t, keyA+","+keyB)
	a, b, c := m.as("key-of-a"), m.as("key-of-b"), m.as("key-of-c")

	m.edit(keyB+","+keyC, mistake)
	a.get("/servers").fails(api.Unauthorized)
	c.get("/servers").fails(api.Unauthorized)
	contains(t, b.exec("echo", "").ok().Metadata.ConfigError, "logLevel")

	m.edit(`{"name":"b","key":"${file:@b}","servers":["other"]}`, mistake)
	b.exec("echo", "").fails(api.ServerNotFound)
	b.get("/servers/other/logs").fails(api.PermissionDenied)

	m.write("{ not JSON")
	m.watcher.Sync()
	a.get("/servers").fails(api.Unauthorized)
	b.post("/servers/other/tools/echo/exec", "").ok()
	m.deleteKeyFile("b")
	m.watcher.Sync()
	b.get("/servers").fails(api.Unauthorized)

	m.edit(keyA+","+keyC, "")
	equal(t, a.exec("echo", "").ok().Metadata.ConfigError, "")
	m.edit(`{"name":"a","key":"${file:@a}","readOnli":true},`+keyC, "")
	a.get("/servers").fails(api.Unauthorized)
	c.get("/servers").ok()
}

func TestAdminAndMetricsAreGrantedOutright(t *testing.T) {
	m := withKeys(t, keyA)
	status := map[bool]int{true: http.StatusOK, false: http.StatusForbidden}
	for members, may := range map[string]struct{ admin, metrics bool }{
		``:                                {true, true},
		`,"rateLimit":1000`:               {false, false},
		`,"admin":false`:                  {false, true},
		`,"metrics":false`:                {true, false},
		`,"readOnly":true,"admin":true`:   {true, false},
		`,"rateLimit":999,"metrics":true`: {false, true},
	} {
		m.edit(`{"name":"a","key":"${file:@a}"`+members+`}`, "")
		a := m.as("key-of-a")
		equal(t, a.get("/servers/s/logs").status, status[may.admin])
		equal(t, a.post("/servers/s/restart", "").status, status[may.admin])
		equal(t, a.get("/metrics").status, status[may.metrics])
	}
	m.edit(`{"name":"a","key":"${file:@a}","admin":true,"servers":["s"]}`, "")
	m.as("key-of-a").get("/servers/other/logs").fails(api.ServerNotFound)
}

func TestAToolGlobMayNameItsServer(t *testing.T) {
	a := withKeys(t, `{"name":"a","key":"${file:@a}","tools":["s/ec*","get"]}`).as("key-of-a")
	a.exec("echo", "").ok()
	a.exec("raw", "").fails(api.ToolNotFound)
	a.post("/servers/other/tools/echo/exec", "").fails(api.ToolNotFound)
	a.post("/servers/other/tools/get/exec", "").ok()
}

func TestAKeyIsRotatedWithAnOverlap(t *testing.T) {
	m := withKeys(t, keyA)
	old, renewed := m.as("key-of-a"), m.as("key-of-b")
	old.do(http.MethodPut, "/sessions/work", "").ok()
	stored := old.exec("echo?session=work&callId=first", "").text()
	oldLink, _ := old.link(`{}`)

	m.edit(`{"name":"a","key":["${file:@a}","${file:@b}"]}`, "")
	old.get("/servers").ok()
	oldLink.get("/servers").ok()
	newLink, _ := renewed.link(`{}`)

	m.deleteKeyFile("a")
	m.watcher.Sync()
	old.get("/servers").fails(api.Unauthorized)
	oldLink.get("/servers").says(api.Unauthorized)
	newLink.get("/servers").ok()
	renewed.exec("echo?session=work", "").ok()
	equal(t, renewed.get("/calls/first").text(), stored)
}
