//go:build !linux

package main

import (
	"errors"
	"os"
	"syscall"
)

func adoptOrphans() error { return errors.New("this command needs Linux") }

func mortal() *syscall.SysProcAttr { return nil }

func freeze(*os.Process) error { return errors.ErrUnsupported }

func thaw(*os.Process) error { return errors.ErrUnsupported }
