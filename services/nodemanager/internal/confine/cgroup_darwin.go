package confine

import "errors"

func openCgroups(string) (*Manager, error) { return nil, errors.New("macOS has no cgroups") }

// Delegated is false where there are no cgroups.
func Delegated() bool { return false }

// Kill has nothing to do where there are no cgroups.
func Kill(string) {}

// Remove has nothing to do either.
func Remove(string) {}

// RemoveEmpty has nothing to do either.
func RemoveEmpty(string) {}
