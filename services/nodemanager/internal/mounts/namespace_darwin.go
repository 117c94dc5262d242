package mounts

import "errors"

var errNoNamespaces = errors.New("macOS has no mount namespaces")

// Namespace is never made on macOS.
type Namespace struct{}

// Make fails.
func (*Plan) Make() (*Namespace, error) { return nil, errNoNamespaces }

// Inside fails.
func (*Namespace) Inside(func() error) error { return errNoNamespaces }

// Private is empty.
func (*Namespace) Private() []string { return nil }

// Changed is always true.
func (*Namespace) Changed() bool { return true }

// Close has nothing to do.
func (*Namespace) Close() {}
