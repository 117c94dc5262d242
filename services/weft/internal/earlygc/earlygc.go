// Package earlygc puts off a process's first garbage collection. It is imported for that effect.
//
// The packages of the binary allocate a little more than the 4 MiB at which Go first collects, all of it live. That
// collection would be a fifth of the processor time of a short command. This package imports so little that it is
// initialised before most of them.
package earlygc

import (
	"runtime"
	"runtime/debug"
)

// Go first collects at 4 MiB for each 100 of this.
const usualPercent, firstPercent = 100, 250

func init() {
	if replace(usualPercent, firstPercent) {
		runtime.AddCleanup(new(*byte), func(struct{}) { replace(firstPercent, usualPercent) }, struct{}{})
	}
}

// replace leaves alone a percentage that GOGC or a command has chosen.
func replace(expected, percent int) bool {
	found := debug.SetGCPercent(percent)
	if found != expected {
		debug.SetGCPercent(found)
	}
	return found == expected
}
