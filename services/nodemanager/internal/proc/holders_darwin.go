package proc

import "os"

// Holders would name the processes that have some pipes open, which macOS tells only through its C library.
func Holders([]os.FileInfo) []string { return nil }
