package mounts

import "errors"

// Inside fails, since macOS has no namespaces.
func (*Plan) Inside(func() error) error { return errors.New("macOS has no mount namespaces") }
