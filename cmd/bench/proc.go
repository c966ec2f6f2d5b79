package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const mib = 1 << 20

// A pid is a process as /proc shows it. One that has ended reads as empty.
type pid int

func (p pid) path(name string) string { return fmt.Sprintf("/proc/%d/%s", p, name) }

func (p pid) read(name string) string {
	data, _ := os.ReadFile(p.path(name))
	return string(data)
}

func (p pid) args() []string { return strings.Split(p.read("cmdline"), "\x00") }

func (p pid) program() string {
	path, _ := os.Readlink(p.path("exe"))
	return path
}

func (p pid) descriptors() int {
	entries, _ := os.ReadDir(p.path("fd"))
	return len(entries)
}

// stat returns a field of the stat file, counted as in proc(5).
func (p pid) stat(field int) float64 {
	stat := p.read("stat")
	if afterName := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); field-3 < len(afterName) {
		return number(afterName[field-3])
	}
	return 0
}

// cpu is the time spent in user and kernel mode.
func (p pid) cpu() time.Duration {
	const user, kernel, tick = 14, 15, 10 * time.Millisecond
	return time.Duration(p.stat(user)+p.stat(kernel)) * tick
}

func (p pid) descendants() []pid {
	const parent = 4
	children := map[pid][]pid{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if child := pid(number(entry.Name())); child > 0 {
			of := pid(child.stat(parent))
			children[of] = append(children[of], child)
		}
	}
	family := children[p]
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return family
}

// memory sums a field of the status file, in MiB, over a gateway and its own
// helpers: copies of its program, and shells. Its servers do not count.
func (p pid) memory(field string) float64 {
	kib := figure(p.read("status"), field+":")
	for _, child := range p.descendants() {
		if child.program() == p.program() || child.args()[0] == "sh" {
			kib += figure(child.read("status"), field+":")
		}
	}
	return kib / 1024
}

// figure returns the number on the line of text that starts with the word name, or 0.
func figure(text, name string) float64 {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == name {
			return number(words[1])
		}
	}
	return 0
}

func number(text string) float64 {
	n, _ := strconv.ParseFloat(text, 64)
	return n
}
