package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mcpgw/api"
)

const (
	soakClients = 64
	soakKeys    = 3
	// roamers is how many clients also call the rare servers. Such a call can wait for
	// seconds for room, so if all did, few would be left to make any load.
	roamers = 2 * soakKeys
	// mostChildren is enough for the busy servers of every key, and for few of the rare ones.
	mostChildren   = 19
	fullSoak       = 10 * time.Minute // a soak this long has to reach the next three
	leastCalls     = 1_000_000
	leastKills     = 200
	leastEvictions = 100
	mostStored     = 25_000 // well under the call ids that a gateway keeps
)

// The busy servers of a soak. Nothing is done to calm, which the keys share, so its calls must not fail.
const (
	calm, single, pooled = "calm", "single", "pooled"
	overHTTP, overSSE    = "http", "sse"
)

func soakServers() []string { return []string{calm, single, pooled, overHTTP, overSSE} }

// rareServers are called so seldom that the gateway stops them: drowsy by its
// idleTimeout, and the others for room. Nothing else is done to them.
func rareServers() []string { return []string{drowsy, "rare1", "rare2", "rare3"} }

const drowsy = "drowsy"

// A storm is one soak. Only the goroutine that runs it touches its fields.
type storm struct {
	*gateway
	journal                string
	sites                  map[string]*site
	keys                   []*conn // one for each key, for between the loads
	kills, stalls, reloads int
}

func soak(flags *flag.FlagSet) func(*lab) error {
	duration := flags.Duration("duration", fullSoak, "how long the clients call")
	seed := flags.Uint64("seed", 1, "chooses the calls and the victims")
	return func(l *lab) (err error) {
		s := &storm{journal: filepath.Join(l.dir, "journal"), sites: map[string]*site{}}
		for _, name := range []string{overHTTP, overSSE} {
			if s.sites[name], err = l.site("-journal", s.journal); err != nil {
				return err
			}
		}
		if s.gateway, err = l.startGateway(s.config(l)); err != nil {
			return err
		}
		for key := range soakKeys {
			s.keys = append(s.keys, s.connectWith(soakSecret(l, key)))
		}
		return s.run(*duration, *seed)
	}
}

// soakSecret returns the secret of a key. That of the first is the lab's own.
func soakSecret(l *lab, key int) string { return l.key + strings.Repeat("x", key) }

// config ends each child's arguments with its name. Each reload replaces two of them.
func (s *storm) config(l *lab) settings {
	child := func(name string, edition, poolSize int) entry {
		e := l.child("-journal", s.journal, strconv.Itoa(edition), name)
		e.PoolSize, e.Description = poolSize, "edition "+strconv.Itoa(edition)
		return e
	}
	steady := child(calm, 0, 1)
	steady.Shared, steady.Eager = true, true
	config := settings{Servers: map[string]entry{
		calm: steady, single: child(single, s.reloads, 1), pooled: child(pooled, s.reloads, 3),
		overHTTP: s.sites[overHTTP].streamable(), overSSE: s.sites[overSSE].sse(),
	}}
	for _, name := range rareServers() {
		e := child(name, 0, 1)
		if e.IdleTimeout = "5s"; name == drowsy {
			e.IdleTimeout = "50ms"
		}
		config.Servers[name] = e
	}
	config.Gateway.Limits = limit("maxProcesses", mostChildren)
	for key := range soakKeys {
		config.Gateway.Keys = append(config.Gateway.Keys, namedKey{fmt.Sprint("key", key), soakSecret(l, key)})
	}
	return config
}

func (s *storm) run(d time.Duration, seed uint64) error {
	l, book := s.lab, newLedger()
	clients := make([]*client, soakClients)
	for i := range clients {
		clients[i] = newClient(s.connectWith(soakSecret(l, i%soakKeys)), book, i, seed)
	}
	before, err := s.warmUp(clients)
	if err != nil {
		return err
	}

	var calls int
	over, start := make(chan struct{}), time.Now()
	go func() {
		defer close(over)
		const most = 100_000_000
		calls, _, _ = load(l.ctx, soakClients, d, most, func(i, _ int) error {
			clients[i].step(min(1, float64(time.Since(start))/float64(d)))
			return s.died()
		})
	}()
	err = s.rage(over, min(time.Second, d/16), rand.New(rand.NewPCG(seed, soakClients)))
	if <-over; cmp.Or(s.died(), err) != nil {
		return cmp.Or(s.died(), err)
	}

	s.rest.close() // it has been idle for longer than the gateway allows
	metrics, err := s.rest.fetch("GET", "/metrics", nil)
	if err != nil {
		return err
	}
	evictions := int(figure(string(metrics), `mcpgw_evictions_total{limit="maxProcesses"}`))
	after, err := s.calmDown(before)
	book.require(recovered, err)
	s.hangUp()
	l.stopAll()
	book.require(orphans, l.leftovers())
	journal, err := os.ReadFile(s.journal)
	if err != nil {
		return err
	}
	book.audit(string(journal))
	if d >= fullSoak && (calls < leastCalls || s.kills < leastKills || evictions < leastEvictions || book.outcomes[succeeded] < calls/2) {
		book.require(hardEnough, fmt.Errorf("it needs %d calls, half of them successful, %d kills and %d evictions", leastCalls, leastKills, leastEvictions))
	}

	l.header("Soak of "+d.String(), "Calls", "Writes", "Scripts", "Stored", "Hang-ups", "Kills", "Stalls", "Reloads", "Evictions")
	l.row(fmt.Sprint(soakClients, " clients"), grouped(calls), grouped(len(book.writes)), grouped(int(book.scripts.Load())), grouped(int(book.stored.Load())),
		grouped(book.outcomes[hungUp]), grouped(s.kills), grouped(s.stalls), grouped(s.reloads), grouped(evictions))
	l.header("Outcome", "Count")
	for _, outcome := range slices.Sorted(maps.Keys(book.outcomes)) {
		l.row(outcome, grouped(book.outcomes[outcome]))
	}
	l.header("At rest", "Before", "After", "Allowed")
	for i, g := range after {
		l.row(g.name, fmt.Sprintf("%.4g", before[i].value), fmt.Sprintf("%.4g", g.value), fmt.Sprintf("%.4g", before[i].allowed()))
	}
	return book.report(l)
}

// rage does one harm at each tick, until the clients are done. Half of them kill.
func (s *storm) rage(over <-chan struct{}, tick time.Duration, dice *rand.Rand) error {
	harms := []func(server string) error{
		func(server string) error { return s.strike(server, 0, true) },
		func(server string) error { return s.strike(server, tick/2, false) },
		func(server string) error { return s.strike(server, tick/10, true) }, // with requests that it has not read
		func(string) error {
			s.reloads++
			return s.config(s.lab).save(s.home)
		},
	}
	victims, ticker := soakServers()[1:], time.NewTicker(tick)
	defer ticker.Stop()
	for i := 0; ; i++ {
		select {
		case <-over:
			return nil
		case <-ticker.C:
			if err := harms[i%len(harms)](victims[dice.IntN(len(victims))]); err != nil {
				return err
			}
		}
	}
}

// strike freezes a process of a server for a while, and then kills or thaws it.
// The gateway may have ended it first, and then nothing is counted.
func (s *storm) strike(server string, frozen time.Duration, kill bool) error {
	site, victim := s.sites[server], s.victim(server)
	if victim == nil {
		return nil
	}
	if frozen > 0 && freeze(victim) == nil {
		s.stalls++
		s.lab.pause(frozen)
	}
	if !kill {
		_ = thaw(victim)
		return nil
	}
	if victim.Kill() == nil {
		s.kills++
	}
	if site == nil {
		return nil
	}
	<-site.ended
	return s.lab.serve(site)
}

// victim returns a process of a server: our child, or the gateway's.
func (s *storm) victim(server string) *os.Process {
	if site := s.sites[server]; site != nil {
		return site.cmd.Process
	}
	for _, child := range s.descendants() {
		// The handle comes before the look, so that it cannot be of a later process with the same id.
		if p, err := os.FindProcess(int(child)); err == nil && slices.Contains(child.args(), s.journal) && slices.Contains(child.args(), server) {
			return p
		}
	}
	return nil
}

// A gauge is something that a leak would raise.
type gauge struct {
	name  string
	value float64
	slack float64
}

// allowed is the most that may follow this starting level.
func (g gauge) allowed() float64 { return g.value + g.slack }

func (s *storm) gauges() ([]gauge, error) {
	const pageCaches = 8                           // MiB; the most that SQLite keeps outside the heap, however much is stored
	rareLogs := 0.25 * float64(len(rareServers())) // MiB; each server's log keeps its starts and stops, up to 256 KiB
	body, err := s.rest.fetch("GET", "/metrics", nil)
	goroutines, heap := figure(string(body), "go_goroutines"), figure(string(body), "go_memstats_heap_alloc_bytes")
	if err == nil && goroutines*heap == 0 {
		err = errors.New("/metrics lacks the Go runtime's figures")
	}
	return []gauge{
		{name: "Processes", value: float64(len(s.descendants()))},
		{name: "Descriptors", value: float64(s.descriptors())},
		{name: "Goroutines", value: goroutines},
		{name: "Processes that count against maxProcesses", value: figure(string(body), "mcpgw_server_processes")},
		{name: "Bytes that count against maxBufferedBytes", value: figure(string(body), "mcpgw_buffered_bytes")},
		{name: "Heap, MiB", value: heap / mib, slack: 2 + rareLogs},
		{name: "Resident anonymous memory, MiB", value: s.memory("RssAnon"), slack: 8 + pageCaches},
	}, err
}

// settle leaves the gateway with no client, the latest config, one session of each
// busy server for each key, and no other session or script worker.
func (s *storm) settle() error {
	s.hangUp()
	rest := door(s.rest.call)
	err := s.lab.await(s.process, 100*time.Millisecond, func() error {
		_, stale := rest.expecting(api.ListServers, api.Values{"level": "brief"}, fmt.Sprintf(`"name":%q,"description":"edition %d"`, single, s.reloads))(0)
		_, _, err := rest.succeed(api.RestartServer, api.Values{"server": pooled})
		for _, key := range s.keys {
			for _, server := range soakServers() {
				_, _, down := door(key.call).succeed(api.ExecTool, with(blob("", 0), "server", server))
				err = cmp.Or(err, down)
			}
			key.close()
		}
		return cmp.Or(stale, err)
	})
	if err != nil {
		return err
	}
	return s.lab.await(s.process, 250*time.Millisecond, func() error {
		for _, child := range s.descendants() {
			if args := child.args(); child.program() == s.program() || slices.ContainsFunc(rareServers(), func(name string) bool { return slices.Contains(args, name) }) {
				return fmt.Errorf("the idle process %.100q has not stopped", args)
			}
		}
		return nil
	})
}

// A gateway needs this long to close idle connections and hand memory back.
const restingTime = 2500 * time.Millisecond

// warmUp makes every kind of call to every busy server, unharmed, and returns the starting levels.
func (s *storm) warmUp(clients []*client) ([]gauge, error) {
	_, _, err := load(s.lab.ctx, 1, patience, len(clients), func(_, n int) error {
		clients[n-1].rehearse(soakServers()[n%len(soakServers())])
		return nil
	})
	clear(clients[0].outcomes)
	clients[0].scripts.Store(0)
	if err = cmp.Or(err, s.settle()); err != nil {
		return nil, err
	}
	s.lab.pause(restingTime)
	return s.gauges()
}

// calmDown waits for the gauges to come back, and returns the last that it read.
func (s *storm) calmDown(before []gauge) (after []gauge, err error) {
	if err := s.settle(); err != nil {
		return nil, err
	}
	err = s.lab.await(s.process, 1100*time.Millisecond, func() (err error) {
		after, err = s.gauges()
		for i, g := range after {
			if g.value > before[i].allowed() {
				err = errors.Join(err, fmt.Errorf("%s went from %.4g to %.4g", g.name, before[i].value, g.value))
			}
		}
		return err
	})
	return after, err
}
