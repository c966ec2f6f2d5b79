package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"mcpgw/api"
	"mcpgw/cmd/bench/internal/mock"
)

// The columns of the comparison.
const (
	us   = "mcpgw"
	hub  = "mcp-hub"
	curl = "curl"
	bare = "net/http"
)

// A measure is a row of the comparison.
type measure struct {
	key, title, unit string
	rival            string
	rate             bool    // more is better
	goal             float64 // the least ratio that will do; 0 if there is none
}

func measures() []measure {
	return []measure{
		{"calls32", "Calls, 32 connections", "a second", hub, true, 3},
		{"calls1", "Calls, 1 connection", "a second", hub, true, 2},
		{"cpu", "CPU a call", "µs", hub, false, 0},
		{"remote", "Calls to an HTTP server, 32 connections", "a second", hub, true, 6},
		{"large", "1 MiB results", "a second", hub, true, 5},
		{"list", "Full list of 1,000 tools", "ms", hub, false, 9},
		{"start", "Start to first answer", "ms", hub, false, 8},
		{"idle", "Memory, idle", "MiB", hub, false, 2.2},
		{"loaded", "Memory after load", "MiB", hub, false, 6},
		{"cli", "Warm CLI call", "ms", curl, false, 1 / 1.6},
	}
}

// ratio says how many times better our figure is than the rival's.
func (m measure) ratio(ours, theirs float64) float64 {
	if m.rate {
		return ours / theirs
	}
	return theirs / ours
}

// A peer is something to compare, and how to speak to it.
type peer struct {
	name  string
	start func(settings) (*gateway, error)
	call  func(tool, args string) (target string, body []byte)
	list  string // the target of its full list; empty if it has no server behind it
}

func (l *lab) ourPeer() peer {
	return peer{name: us, start: l.startGateway, list: "/servers/mock/tools?level=full",
		call: func(tool, args string) (string, []byte) { return "/servers/mock/tools/" + tool + "/exec", []byte(args) }}
}

func (l *lab) hubPeer(program string) peer {
	return peer{name: hub, start: func(s settings) (*gateway, error) { return l.startHub(program, s) }, list: "/api/servers",
		call: func(tool, args string) (string, []byte) {
			return "/api/servers/tools", []byte(`{"server_name":"mock","tool":"` + tool + `","arguments":` + args + `}`)
		}}
}

func (l *lab) barePeer() peer {
	return peer{name: bare, call: func(_, args string) (string, []byte) { return "/constant", []byte(args) },
		start: func(settings) (*gateway, error) {
			s, err := l.site()
			if err != nil {
				return nil, err
			}
			g := &gateway{process: s.process, lab: l, addr: s.addr}
			g.rest = g.connect()
			return g, s.socket.Close()
		}}
}

// caller returns a step that runs a tool with a new nonce and checks its result.
func (p peer) caller(tool string, size int) step {
	if p.list == "" {
		size = 0 // its answer is a constant
	}
	filler, rest := mock.Escape(mock.Filler(size)), `"}`
	if size > 0 {
		rest = `","bytes":` + strconv.Itoa(size) + `}`
	}
	return func(c *conn, n int) error {
		nonce := "constant"
		if p.list != "" {
			nonce = strconv.Itoa(n)
		}
		target, body := p.call(tool, `{"message":"`+nonce+rest)
		body, err := c.fetch("POST", target, body)
		if err != nil {
			return err
		}
		return expectText(body, nonce, filler)
	}
}

// A contest is one run of the comparison.
type contest struct {
	*lab
	duration, warmUp time.Duration
	chosen           func(row string) bool
	rows             []measure
	profiles         string                  // the folder for CPU profiles, if any are wanted
	figures          map[[2]string][]float64 // by row and column, one for each round
}

func peers(flags *flag.FlagSet) func(*lab) error {
	c := contest{figures: map[[2]string][]float64{}}
	rounds := flags.Int("rounds", 3, "how many times each peer takes its turn")
	flags.DurationVar(&c.duration, "duration", time.Second, "how long each load lasts")
	flags.DurationVar(&c.warmUp, "warmup", 3*time.Second, "how long a new mcp-hub is loaded before it is measured; other warm-ups are parts of this")
	alone := flags.Bool("alone", false, "leave mcp-hub out")
	chart := flags.String("chart", "", "write a chart of the ratios to this SVG `file`")
	flags.StringVar(&c.profiles, "profile", "", "write mcpgw's CPU profile under each door and load to this `folder`")
	c.chosen = rowFlag(flags)
	flags.Lookup("rows").Usage += ", of calls32 calls1 cpu remote large list start idle loaded cli, and DOOR/SIZE/CONNECTIONS " +
		"with plain text mcp mcp-json wait link callid, 100B 16KB 1MiB, and 1 32"
	return func(l *lab) error {
		c.lab, c.rows = l, slices.DeleteFunc(measures(), func(m measure) bool { return !c.chosen(m.key) })
		if err := c.prepareProfiles(); err != nil {
			return err
		}
		field, lanes := []peer{l.ourPeer(), l.barePeer()}, append(l.doorLanes(), l.proxyLane())
		meetsHub := slices.ContainsFunc(c.rows, func(m measure) bool { return m.rival == hub }) ||
			slices.ContainsFunc(demands, func(w demand) bool { return c.runs(hub, w) })
		if !*alone && meetsHub {
			program, err := npmProgram(hub)
			if err != nil {
				return err
			}
			field, lanes = append(field, l.hubPeer(program)), append(lanes, l.hubPeer(program).baseline())
		}
		lanes = append(lanes, l.barePeer().baseline())
		for round := range *rounds {
			if err := c.playRound(rotated(field, round), rotated(lanes, round)); err != nil {
				return err
			}
		}
		c.summarize()
		bars := c.report()
		c.reportLanes(lanes)
		l.note("Medians of %d interleaved rounds of %v on %d cores. A ratio above 1 is in mcpgw's favour. Unless a table says otherwise, "+
			"calls have results of 100 B, CPU is at 32 connections, and 1 MiB results are at %d. Memory is resident, without the server, and read the moment that the loads end. "+
			"net/http is this program, answering with a constant body.",
			*rounds, c.duration, runtime.NumCPU(), largeClients)
		if *chart == "" {
			return nil
		}
		return os.WriteFile(*chart, drawChart(bars), 0o644)
	}
}

func (c *contest) prepareProfiles() error {
	if c.profiles == "" {
		return nil
	}
	if c.mcpgw == c.built() {
		if err := c.build("-tags", "profile"); err != nil {
			return err
		}
	}
	return os.MkdirAll(c.profiles, 0o755)
}

// rotated returns the list with its first n items at the end, so that nothing always goes first.
func rotated[T any](list []T, n int) []T {
	return slices.Concat(list[n%len(list):], list[:n%len(list)])
}

func (c *contest) playRound(field []peer, lanes []lane) error {
	for _, event := range []func(peer) error{c.starts, c.memory, c.remoteCalls, c.lists, c.commands} {
		for _, p := range field {
			if err := event(p); err != nil {
				return fmt.Errorf("%s: %w", p.name, err)
			}
		}
	}
	for _, l := range lanes {
		if err := c.race(l); err != nil {
			return fmt.Errorf("%s: %w", l.key, err)
		}
	}
	return nil
}

func (c *contest) wants(keys ...string) bool {
	return slices.ContainsFunc(c.rows, func(m measure) bool { return slices.Contains(keys, m.key) })
}

func (c *contest) record(row, column string, figure float64) {
	cell := [2]string{row, column}
	c.figures[cell] = append(c.figures[cell], figure)
}

// trial is trialWith for a stdio server that has this many tools.
func (c *contest) trial(p peer, tools int, use func(*gateway) error) error {
	return c.trialWith(p, c.child("-tools", strconv.Itoa(tools)), use)
}

// trialWith starts a peer in front of a server, and hands it over as soon as it has answered a call.
func (c *contest) trialWith(p peer, server entry, use func(*gateway) error) (err error) {
	g, err := p.start(only(server))
	if err != nil {
		return err
	}
	defer g.finish(&err)
	echo := p.caller("echo", 0)
	if err := c.await(g.process, time.Millisecond, func() error { return echo(g.rest, 0) }); err != nil {
		return err
	}
	return use(g)
}

func (c *contest) starts(p peer) error {
	if !c.wants("start") {
		return nil
	}
	took, err := probe(func(int) (took time.Duration, err error) {
		err = c.trial(p, 10, func(g *gateway) error {
			took = time.Since(g.began)
			return nil
		})
		return took, err
	}).median(c.ctx, c.duration)
	c.record("start", p.name, millis(took))
	return err
}

const largeClients = 4

// memory reads a peer's memory when it is idle, and after small and then large results.
func (c *contest) memory(p peer) error {
	if !c.wants("idle", "large", "loaded") || p.list == "" {
		return nil
	}
	return c.trial(p, 10, func(g *gateway) error {
		if c.wants("idle") {
			c.pause(c.warmUp)
			c.record("idle", p.name, g.memory("VmRSS"))
		}
		if !c.wants("large", "loaded") {
			return nil
		}
		conns, blob := g.connectMany(smallAndBusy.conns), p.caller("blob", mib)
		_, _, small := c.press(g, conns, c.warmUp, p.caller("echo", 0))
		_, _, warming := c.press(g, conns[:largeClients], c.warmUp/3, blob)
		rate, _, err := c.press(g, conns[:largeClients], c.duration, blob)
		c.record("large", p.name, rate)
		c.record("loaded", p.name, g.memory("VmRSS"))
		return cmp.Or(small, warming, err)
	})
}

// remoteCalls loads a peer whose server speaks streamable HTTP.
func (c *contest) remoteCalls(p peer) error {
	if !c.wants("remote") || p.list == "" {
		return nil
	}
	server, err := c.site("-tools", "10")
	if err != nil {
		return err
	}
	defer server.socket.Close()
	return c.trialWith(p, server.streamable(), func(g *gateway) error {
		conns, blob := g.connectMany(smallAndBusy.conns), p.caller("blob", smallAndBusy.size)
		_, _, warming := c.press(g, conns, c.warmUp, blob)
		rate, _, err := c.press(g, conns, c.duration, blob)
		c.record("remote", p.name, rate)
		return cmp.Or(warming, err)
	})
}

func (c *contest) lists(p peer) error {
	const tools = 1000
	if !c.wants("list") || p.list == "" {
		return nil
	}
	return c.trial(p, tools, func(g *gateway) error {
		list := g.rest.listing(p.list, `"inputSchema"`, tools)
		_, warming := list.median(c.ctx, c.warmUp)
		took, err := list.median(c.ctx, c.duration)
		c.record("list", p.name, millis(took))
		return cmp.Or(warming, err)
	})
}

// commands makes the same call of mcpgw with its CLI and with curl, by turns.
func (c *contest) commands(p peer) error {
	if !c.wants("cli") || p.name != us {
		return nil
	}
	return c.trial(p, 10, func(g *gateway) error {
		const args, said = `{"message":"hello"}`, `"text":"hello"`
		var curls []time.Duration
		viaCurl := door(func(op *api.Operation, values api.Values) ([]byte, time.Duration, error) {
			return g.output(c.command(g.home, curl, "-sS", "-H", "Authorization: Bearer "+c.key, "-d", args, "http://"+g.addr+op.Target(values)))
		})
		took, err := probe(func(n int) (time.Duration, error) {
			theirs, err := viaCurl.expecting(api.ExecTool, toolCall("echo", args), said)(n)
			if curls = append(curls, theirs); err != nil {
				return 0, err
			}
			return door(g.cli).expecting(api.ExecTool, toolCall("echo", args), said)(n)
		}).median(c.ctx, c.duration)
		c.record("cli", us, millis(took))
		c.record("cli", curl, millis(median(curls)))
		return err
	})
}

// report prints the table, and returns its ratios.
func (c *contest) report() (bars []bar) {
	if len(c.rows) == 0 {
		return nil
	}
	columns := []string{us, hub, curl, bare}
	c.header(slices.Concat([]string{""}, columns, []string{"Ratio", "By round", "Goal"})...)
	for _, m := range c.rows {
		row := []string{m.title + " (" + m.unit + ")"}
		for _, column := range columns {
			cell := ""
			if figures := c.figures[[2]string{m.key, column}]; figures != nil {
				cell = short(median(figures))
			}
			row = append(row, cell)
		}
		var lead, spread, goal string
		if ours, theirs := c.figures[[2]string{m.key, us}], c.figures[[2]string{m.key, m.rival}]; theirs != nil {
			ratio, each := m.ratio(median(ours), median(theirs)), make([]float64, len(ours))
			for round := range each {
				each[round] = m.ratio(ours[round], theirs[round])
			}
			lead, spread = fmt.Sprintf("**%.2fx**", ratio), short(slices.Min(each))+" to "+short(slices.Max(each))
			goal = verdict(ratio, m.goal)
			if m.rival == hub {
				bars = append(bars, bar{m.title, ratio})
			}
		}
		c.row(append(row, lead, spread, goal)...)
	}
	return bars
}
