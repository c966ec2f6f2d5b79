//go:build !linux

package cli

func (*app) reaper([]string) func() error { return nil }
