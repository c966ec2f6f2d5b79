package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// header starts a Markdown table whose columns after the first hold figures.
func (l *lab) header(cells ...string) {
	fmt.Fprintln(l.out)
	l.row(cells...)
	fmt.Fprintln(l.out, "|---|"+strings.Repeat("--:|", len(cells)-1))
}

func (l *lab) row(cells ...string) { fmt.Fprintln(l.out, "| "+strings.Join(cells, " | ")+" |") }

func (l *lab) note(format string, args ...any) { fmt.Fprintf(l.out, "\n"+format+"\n", args...) }

// median returns the upper middle value, or zero if there is none.
func median[T cmp.Ordered](values []T) (middle T) {
	if len(values) == 0 {
		return middle
	}
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// short rounds a figure to what is worth reading.
func short(x float64) string {
	switch {
	case x < 1:
		return fmt.Sprintf("%.2f", x)
	case x < 100:
		return fmt.Sprintf("%.1f", x)
	}
	return grouped(int(x + 0.5))
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
